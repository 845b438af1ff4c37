"""What the check on Python state adds to each call of a compiled function."""

from __future__ import annotations

from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
from harness import print_header, print_machine, print_row, race, repeated

import nn
from autograd_core import exp, jit

CALLS = 1000


def main() -> None:
    settings, listed = SimpleNamespace(k=2.0), [2.0] * 1000
    small, large, huge = (np.full(size, 2.0) for size in (100, 10_000, 1_000_000))
    frame = pd.DataFrame(np.full((1000, 5), 2.0))
    model = nn.MLP(2, [16, 16, 1], seed=0)
    log, counts = [], SimpleNamespace(calls=0)

    def logging(x: float) -> float:
        counts.calls += 1
        log.append(y := exp(x * 2.0))
        return y

    # The same arithmetic in each, so that the check is all that differs.
    functions = {
        "nothing that can change": lambda x: exp(x * 2.0),
        "an object's attribute": lambda x: exp(x * settings.k),
        "a list of 1,000 floats": lambda x: exp(x * listed[0]),
        "an array of 100": lambda x: exp(x * small[0]),
        "an array of 10,000": lambda x: exp(x * large[0]),
        "an array of 1,000,000": lambda x: exp(x * huge[0]),
        "a list to append to, and a count": logging,
        "a frame of 1,000 × 5": lambda x: exp(x * frame.iloc[0, 0]),
        "a 2-16-16-1 network": lambda x: exp(x * (len(model.layers) - 1)),
    }
    compiled = {name: jit(function) for name, function in functions.items()}
    np.testing.assert_allclose([function(1.0) for function in compiled.values()], np.exp(2.0))
    seconds = race({name: repeated(partial(f, 1.0), CALLS) for name, f in compiled.items()})
    print_machine("pandas")
    print_header("Python state.", ["The function reaches", "µs a call"])
    for name, taken in seconds.items():
        print_row(name, taken / CALLS * 1e6)


if __name__ == "__main__":
    main()
