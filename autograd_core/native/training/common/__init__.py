"""What both layouts use: a kernel's context, the weights' cells, the update, and the plan."""
