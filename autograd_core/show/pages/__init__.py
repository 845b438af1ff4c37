"""Interactive pages: the stepper and the playground. Their scripts are in web/."""
