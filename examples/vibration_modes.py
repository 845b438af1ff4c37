"""How a five-storey building sways, and the mass on its roof that moves a mode off a resonance."""

import numpy as np
import scipy.linalg

from autograd_core import jacobian, jit, value_and_grad

FLOORS, MASS, SPRING = 5, 20e3, 30e6  # kg for each floor, and N/m for each storey
TARGET = 4.8  # Hz. A fan runs at 5.1, which is too near the second mode.

drift = np.eye(FLOORS) - np.eye(FLOORS, k=-1)  # each floor's sway, less that of the one below
stiffness = SPRING * drift.T @ drift
roof = np.eye(FLOORS)[-1]


def modes(extra):
    """The frequencies in Hz, and a column for each shape. K x = ω² M x is symmetric in √M x."""
    roots = np.sqrt(MASS + extra * roof)
    squares, vectors = np.linalg.eigh(stiffness / np.outer(roots, roots))
    return np.sqrt(squares) / (2 * np.pi), vectors / roots[:, None]


unloaded, shapes = modes(0.0)
for frequency, shape in zip(unloaded, shapes.T, strict=True):
    print(f"{frequency:5.2f} Hz, with the floors at {(shape / shape[-1]).round(2)}")

# Newton's method, on the slope of the second frequency.
second = jit(value_and_grad(lambda extra: modes(extra)[0][1]))
extra = 0.0
for _ in range(6):
    frequency, slope = second(extra)
    extra -= (frequency - TARGET) / slope
print(f"{extra:,.0f} kg on the roof brings the second mode to {second(extra)[0]:.2f} Hz")

# Equal floors have frequencies in closed form, and SciPy solves the loaded building.
angles = (2 * np.arange(FLOORS) + 1) * np.pi / (4 * FLOORS + 2)
np.testing.assert_allclose(unloaded, np.sqrt(SPRING / MASS) * np.sin(angles) / np.pi)
squares, shapes = scipy.linalg.eigh(stiffness, np.diag(MASS + extra * roof))
frequencies = np.sqrt(squares) / (2 * np.pi)
np.testing.assert_allclose(frequencies[1], TARGET, rtol=1e-10)
np.testing.assert_allclose(abs(modes(extra)[1]), abs(shapes), rtol=1e-9)

# By Rayleigh's principle, a mass lowers each frequency by the square of the mode's sway there.
slopes = jacobian(lambda extra: modes(extra)[0])(extra)
np.testing.assert_allclose(slopes, -frequencies * shapes[-1] ** 2 / 2, rtol=1e-9)
