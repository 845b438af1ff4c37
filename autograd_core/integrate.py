"""ODE solvers and integrals that have derivatives, with SciPy's signatures."""

from .calculus.solvers.ode import solve_ivp
from .calculus.solvers.quadrature import quad

__all__ = ["quad", "solve_ivp"]
