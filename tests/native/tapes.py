"""Small tapes to test the compiler's steps on."""

from autograd_core.tracing.checking.rehearsal import trace


def structure_of(f, n_inputs):
    """`f` takes the inputs and returns a list of outputs."""
    return trace(lambda v: (f(*v), None), [0.5] * n_inputs).tape.structure
