"""Balance a cart-pole from a C program, with a Jacobian that was written in Python.

At each step the C program linearises the dynamics where the cart is, by the exported Jacobian, and
works out a feedback gain from it. It needs a C compiler, `cc`.
"""

import subprocess
import tempfile
from pathlib import Path

import numpy as np

from autograd_core import export, jacobian

CART, POLE, LENGTH, GRAVITY, DT = 1.0, 0.1, 0.5, 9.81, 0.02


def advance(z):
    """The state one step later. `z` is the position, angle, their speeds, and the force."""
    _, angle, speed, spin, force = z
    sin, cos = np.sin(angle), np.cos(angle)
    push = (force + POLE * LENGTH * spin**2 * sin) / (CART + POLE)
    twist = (GRAVITY * sin - cos * push) / (LENGTH * (4 / 3 - POLE * cos**2 / (CART + POLE)))
    return z[:4] + DT * np.array(
        [speed, spin, push - POLE * LENGTH * twist * cos / (CART + POLE), twist]
    )


PROGRAM = r"""
#include <stdio.h>
#include "advance.h"
#include "slopes.h"
#define EACH(i, n) for (int i = 0; i < n; i++)

int main(void) {
  double z[SLOPES_INPUTS] = {0, 0.4, 0, 0, 0}, J[SLOPES_OUTPUTS], P[4][4] = {{0}};
  EACH(step, 600) {
    if (slopes(z, J)) return 1; /* J[5 * i + j] is the slope of state i for z[j] */
    double H[5][5];
    EACH(turn, 50) { /* Riccati's equation: H = I + J'PJ is the cost of a state and a force */
      EACH(i, 5) EACH(j, 5) {
        H[i][j] = i == j;
        EACH(k, 4) EACH(l, 4) H[i][j] += J[5 * k + i] * P[k][l] * J[5 * l + j];
      }
      EACH(i, 4) EACH(j, 4) P[i][j] = (H[i][j] + H[j][i]) / 2 - H[4][i] * H[4][j] / H[4][4];
    }
    z[4] = 0;
    EACH(j, 4) z[4] -= H[4][j] / H[4][4] * z[j];
    if (advance(z, z)) return 1;
  }
  EACH(i, 4) printf("%g ", z[i]);
  return 0;
}
"""

with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    export(advance, folder / "advance.c", np.zeros(5))
    export(jacobian(advance), folder / "slopes.c", np.zeros(5))
    (folder / "main.c").write_text(PROGRAM)
    subprocess.run(["cc", "-O2", *folder.glob("*.c"), "-lm", "-o", folder / "balance"], check=True)
    last = np.array(subprocess.check_output([folder / "balance"]).split(), float)

print(f"From a tilt of 0.4 radians, after 12 s: position {last[0]:.4f}, tilt {last[1]:.4f}")
np.testing.assert_allclose(last, 0, atol=0.01)
