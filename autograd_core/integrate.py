"""ODE solvers and integrals that have derivatives, with SciPy's signatures.

>>> from autograd_core import integrate
>>> round(integrate.quad(lambda x: x * x, 0, 3)[0], 9)
9.0
"""

from .calculus.solvers.ode import solve_ivp
from .calculus.solvers.quadrature import quad

__all__ = ["quad", "solve_ivp"]
