"""ODE solvers and quadrature, written in plain Python on `scan` and `while_loop`."""
