"""`check_grad`, and the finite differences behind it."""
