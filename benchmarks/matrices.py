"""The gradient of `eigh` beside JAX's, and exported C beside CasADi's. It needs gcc."""

from __future__ import annotations

import os
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import casadi
import jax
import jax.numpy as jnp
import numpy as np
from harness import print_header, print_machine, print_row, race, ratio, repeated

import autograd_core as ag
import nn

CALLS = 5_000_000
DRIVER = """
#include <stdio.h>
int ours(const double *, double *);
int theirs(const double **, double **, long long *, double *, int);
int main(int count, char **words) {
  double z[5] = {0.1, 0.2, 0.3, 0.4, 0.5}, J[20], work[500], sum = 0, *out = J;
  const double *in = z;
  for (int i = 0; i < %d; i++) {
    z[1] = 1e-7 * i;
    if (count > 1 ? theirs(&in, &out, 0, work, 0) : ours(z, J)) return 1;
    sum += J[i %% 20];
  }
  for (int i = 0; i < 20; i++) printf("%%.17g ", J[i]);
  return sum == 0;
}
"""


def timed(run: Any) -> float:
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def eigh_row(n: int) -> None:
    a, weights = np.random.default_rng(0).normal(size=(2, n, n))

    def loss(xp: Any, a: Any) -> Any:
        w, v = xp.linalg.eigh(a + a.T)
        return xp.sum(w**2) + xp.sum(weights * v**2)

    ours, theirs = ag.jit(ag.grad(partial(loss, np))), jax.jit(jax.grad(partial(loss, jnp)))
    runs = {"ours": lambda: ours(a), "JAX": lambda: np.asarray(theirs(a))}
    firsts = [timed(run) for run in runs.values()]
    np.testing.assert_allclose(ours(a), theirs(a), rtol=1e-8, atol=1e-9)
    took = race({name: repeated(run, 2000) for name, run in runs.items()})
    print_row(f"{n} × {n}", took["ours"] * 500, ratio(took["JAX"], took["ours"]), *firsts)


def cart_pole(z: Any, xp: Any) -> list[Any]:
    sin, cos = xp.sin(z[1]), xp.cos(z[1])
    push = (z[4] + 0.05 * z[3] ** 2 * sin) / 1.1
    twist = (9.81 * sin - cos * push) / (0.5 * (4 / 3 - 0.1 * cos**2 / 1.1))
    return [z[2], z[3], push - 0.05 * twist * cos / 1.1, twist]


def exports() -> None:
    ag.export(ag.jacobian(partial(cart_pole, xp=np)), "ours.c", np.ones(5))
    z = casadi.SX.sym("z", 5)
    slopes = casadi.jacobian(casadi.vertcat(*cart_pole(z, casadi)), z)
    casadi.Function("theirs", [z], [casadi.densify(slopes.T)], {"cse": True}).generate("theirs.c")
    Path("main.c").write_text(DRIVER % CALLS)
    subprocess.run(["gcc", "-O2", "main.c", "ours.c", "theirs.c", "-lm"], check=True)
    runs = {
        "ours": lambda: subprocess.check_output(["./a.out"]),
        "CasADi": lambda: subprocess.check_output(["./a.out", "theirs"]),
    }
    np.testing.assert_allclose(*[np.array(run().split(), float) for run in runs.values()])
    took = race(runs, rounds=9)
    each, times = took["ours"] / CALLS * 1e9, ratio(took["CasADi"], took["ours"])
    print(f"\nA cart-pole's exported Jacobian: {each:.0f} ns, {times} CasADi's C")
    writing = timed(lambda: ag.export(nn.MLP(784, [100, 10]), "net.c", np.ones(784)))
    compiling = timed(lambda: subprocess.run(["gcc", "-O2", "-c", "net.c"], check=True))
    print(f"784-100-10: {writing:.1f} s to export, and {compiling:.1f} s for gcc -O2")


if __name__ == "__main__":
    jax.config.update("jax_enable_x64", True)
    print_machine("jax", "casadi")
    columns = ["Matrix", "Ours, µs", "Against JAX", "First result, s", "JAX's"]
    print_header("A gradient through eigh's values and vectors", columns)
    for side in (6, 20):
        eigh_row(side)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        exports()
