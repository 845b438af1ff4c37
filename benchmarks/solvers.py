"""The gradient of an ODE fit by `solve_ivp`, beside Diffrax and CasADi's CVODES.

Ours has its default tolerances. Each of the peer's forms gets the loosest tolerance at which its
gradient is at most twice as far as ours from a reference, and the quickest form is timed. Every
call has new parameters.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from itertools import cycle
from typing import Any

import casadi
import diffrax
import jax
import jax.numpy as jnp
import numpy as np
from contest import afresh, chooser, seconds_a_call, seconds_of
from harness import print_header, print_machine, print_row, ratio
from scipy.integrate import solve_ivp

import autograd_core as ag

Gradient = Callable[[Any], Any]
Form = Callable[
    [float], Gradient
]  # from a relative tolerance. The absolute one is 1,000 times less.
TOLERANCES = [10 ** (-k / 2) for k in range(6, 23)]


class Fit:
    """Least squares on the logarithms of the rates, for data that is a little off."""

    def __init__(self, slope: Any, y0: list[float], rates: list[float], times: Any, scales: Any):
        self.slope, self.y0, self.times, self.scales = slope, np.array(y0), times, np.array(scales)
        exact = solve_ivp(slope, (0, times[-1]), y0, "Radau", times, args=(rates,), atol=1e-10)
        random = np.random.default_rng(0)
        self.data = exact.y * (1 + 0.05 * random.normal(size=exact.y.shape))
        self.points = np.log(rates) + 0.1 * random.normal(size=(8, len(rates)))

    def misses(self, y: Any) -> Any:
        return (y - self.data) / self.scales[:, None]

    def ours(self, method: str, rtol: float = 1e-6) -> Gradient:
        def loss(p: Any) -> Any:
            span, rates = (0, self.times[-1]), np.exp(p)
            solution = ag.integrate.solve_ivp(
                self.slope, span, self.y0, method, self.times, (rates,), rtol, rtol / 1000
            )
            return np.sum(self.misses(solution.y) ** 2)

        return ag.jit(ag.grad(loss))

    def in_diffrax(self, solver: Any, is_forward: bool, rtol: float) -> Gradient:
        steps = 512  # the default of 4,096 is slower
        adjoint = diffrax.ForwardMode() if is_forward else diffrax.RecursiveCheckpointAdjoint(steps)

        def loss(p: Any) -> Any:
            solution = diffrax.diffeqsolve(
                diffrax.ODETerm(lambda t, y, rates: jnp.stack(self.slope(t, y, rates))),
                *(solver, 0.0, self.times[-1], None, self.y0, jnp.exp(p)),
                saveat=diffrax.SaveAt(ts=self.times),
                stepsize_controller=diffrax.PIDController(rtol, rtol / 1000),
                adjoint=adjoint,
                max_steps=steps,
                throw=False,
            )
            return jnp.sum(self.misses(solution.ys.T) ** 2)

        compiled = jax.jit((jax.jacfwd if is_forward else jax.grad)(loss))
        return lambda p: compiled(p).block_until_ready()

    def in_casadi(self, is_forward: bool, rtol: float) -> Gradient:
        y, rates = casadi.SX.sym("y", len(self.y0)), casadi.SX.sym("k", self.points.shape[1])
        system = {"x": y, "p": rates, "ode": casadi.vertcat(*self.slope(0, y, rates))}
        options = {"reltol": rtol, "abstol": rtol / 1000, "fsens_err_con": True}
        options["enable_reverse" if is_forward else "enable_forward"] = False
        solve = casadi.integrator("solve", "cvodes", system, 0, list(self.times), options)
        p = casadi.MX.sym("p", rates.numel())
        misses = casadi.diag(1 / self.scales) @ (
            solve(x0=self.y0, p=casadi.exp(p))["xf"] - self.data
        )
        weight = {"ad_weight": float(not is_forward), "ad_weight_sp": float(not is_forward)}
        loss = casadi.Function("loss", [p], [casadi.sumsqr(misses)], ["p"], ["f"], weight)
        return loss.factory("slopes", ["p"], ["jac:f:p"])  # type: ignore[no-any-return]


def predators(t: Any, y: Any, k: Any) -> list[Any]:
    return [k[0] * y[0] - k[1] * y[0] * y[1], k[2] * y[0] * y[1] - k[3] * y[1]]


def robertson(t: Any, y: Any, k: Any) -> list[Any]:
    slow, quick, back = k[0] * y[0], k[1] * y[1] * y[1], k[2] * y[1] * y[2]
    return [back - slow, slow - back - quick, quick]


def compare(fit: Fit, method: str, forms: Mapping[str, Form]) -> tuple[Any, ...]:
    def at_every_point(gradient: Gradient) -> Any:
        return np.array([np.array(gradient(p)).ravel() for p in fit.points])

    def in_turn(gradient: Gradient) -> Callable[[], Any]:
        return lambda points=cycle(fit.points): gradient(next(points))  # noqa: B008

    def error_of(gradient: Gradient) -> float:
        try:
            return float(abs(at_every_point(gradient) - reference).max() / abs(reference).max())
        except RuntimeError:  # CVODES has given up
            return np.inf

    ours, reference = fit.ours(method), at_every_point(fit.ours(method, 1e-12))
    allowed, calls = 2 * error_of(ours), {"ours": in_turn(ours)}
    for name, form in forms.items():
        for rtol in TOLERANCES:
            if error_of(gradient := form(rtol)) <= allowed:
                calls[f"{name}, rtol {rtol:.0e}"] = in_turn(gradient)
                break
    own, *theirs = seconds_a_call(calls)
    return own, min(theirs), list(calls)[1 + int(np.argmin(theirs))], f"{allowed / 2:.0e}"


def print_contest(name: str, fit: Fit, method: str, forms: Mapping[str, Form]) -> None:
    first = afresh(lambda: seconds_of(lambda: fit.ours(method)(fit.points[0])))
    plain = next(iter(forms.values()))
    their_first = afresh(lambda: seconds_of(lambda: plain(1e-6)(fit.points[0])))
    ours, theirs, *how = afresh(partial(compare, fit, method, forms))
    print_row(name, 1e3 * ours, 1e3 * theirs, ratio(theirs, ours), first, their_first, *how)


def lotka_volterra() -> tuple[Fit, str, dict[str, Form]]:
    fit = Fit(predators, [10, 5], [1.1, 0.4, 0.1, 0.4], np.linspace(0.5, 20, 40), [1, 1])
    return fit, "RK45", {
        "Tsit5, reverse": partial(fit.in_diffrax, diffrax.Tsit5(), False),
        "Tsit5, forward": partial(fit.in_diffrax, diffrax.Tsit5(), True),
    }  # fmt: skip


def stiff_kinetics() -> tuple[Fit, str, dict[str, Form]]:
    fit = Fit(robertson, [1, 0, 0], [0.04, 3e7, 1e4], np.geomspace(1e-3, 1e4, 30), [1, 1e-4, 1])
    forms = {"forward": partial(fit.in_casadi, True), "adjoint": partial(fit.in_casadi, False)}
    return fit, "stiff", dict(forms)


CONTESTS = {"Lotka-Volterra, Diffrax": lotka_volterra, "Robertson, CVODES": stiff_kinetics}

if __name__ == "__main__":
    chosen = chooser(__doc__, CONTESTS)
    print_machine("diffrax", "casadi")
    columns = ["Fit and peer", "Ours, ms", "Peer, ms", "Speed", "First, s", "Peer, s", "Its form"]
    print_header("In float64. A first result includes compiling.", [*columns, "Our error"])
    for name, make in chosen(CONTESTS).items():
        print_contest(name, *make())
