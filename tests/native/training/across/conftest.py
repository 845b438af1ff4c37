import pytest

from autograd_core.native.training.choice import chosen_layout


@pytest.fixture(autouse=True)
def across():
    token = chosen_layout.set("across")
    yield
    chosen_layout.reset(token)
