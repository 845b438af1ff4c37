"""Generated models with shared weights, in both layouts and between guard pages, against eager."""

import random
import sys
from contextlib import contextmanager

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nn
from autograd_core import Value, take
from autograd_core.native.training import runner
from tests.guard_pages import guard_every_buffer
from tests.models import LAYOUTS, Custom, in_layout, weights_of
from tests.native.training.sequences import LOSSES, STAGES, SUMS, Recipe, SequenceModel

# Any other warning is an error, so a model that fell back to the eager engine would fail.
pytestmark = pytest.mark.filterwarnings("ignore:no weight gets any gradient")


@contextmanager
def guarded_layout(layout, at_end):
    """Gives a function that copies an array to between guard pages."""
    with in_layout(layout), pytest.MonkeyPatch.context() as patch:
        yield guard_every_buffer(patch, at_end) if sys.platform == "linux" else np.array


def trained(recipe, arrays, **options):
    """The model, and its losses and weights."""
    history = recipe.fit(model := SequenceModel(recipe), *arrays, **options)
    return model, np.concatenate([history.loss, history.val_loss, weights_of(model)])


def assert_native_is_eager(recipe, layouts=LAYOUTS, predicts=True, **options):
    arrays = recipe.data()
    model, expected = trained(recipe, arrays, engine="eager", **options)
    outputs = predicts and np.vectorize(lambda v: v.data)([model(x) for x in arrays[0].tolist()])
    for layout in layouts:
        for threads in (1, 2):
            with guarded_layout(layout, at_end=threads == 1) as guarded:
                X, *rest = [x if x is None else guarded(x.astype(float)) for x in arrays]
                _, result = trained(recipe, [X, *rest], threads=threads, **options)
                message = f"{layout}, {threads} threads: {recipe}"
                if threads == 1:
                    alone = result
                    np.testing.assert_allclose(result, expected, 1e-8, 1e-11, err_msg=message)
                np.testing.assert_array_equal(result, alone, err_msg=message)
                if predicts:
                    np.testing.assert_allclose(
                        model.predict(X), outputs, 1e-9, 1e-12, err_msg=message
                    )


@pytest.mark.parametrize("part", range(len(LOSSES)))
def test_every_stage(part):
    """Many to a model, since they then share the time to compile."""
    size = -(-len(STAGES) // len(LOSSES))
    stages = tuple((name, 0, "tanh", True) for name in STAGES[part * size :][:size])
    recipe = Recipe(stages, 3, sums=[*SUMS][part], loss=LOSSES[part], rows=4, batch_size=3)
    assert_native_is_eager(recipe, predicts=False, epochs=1)


def test_generated_sequence_models(target):
    @settings(max_examples=max(1, settings.default.max_examples // 60))
    @given(st.randoms(use_true_random=True))
    def check(source):
        assert_native_is_eager(Recipe.draw(random.Random(source.random() + target.lanes)))

    check()


@pytest.mark.parametrize("layout", LAYOUTS)
def test_threads_that_share_a_batch_leave_the_bits_alone(monkeypatch, layout):
    run, shards = runner.Descent.run, []
    monkeypatch.setattr(runner, "_SHORTEST_SHARE", 1)
    monkeypatch.setattr(runner, "_SHORTEST_SHARD", 1)
    monkeypatch.setattr(
        runner.Descent, "run", lambda self, *a: shards.append(self.shards) or run(self, *a)
    )
    stages = (("attention", 0, "identity", True),)
    recipe = Recipe(stages, 2, 2, 2, loss="tied classes", rows=270, batch_size=261)
    assert_native_is_eager(recipe, [layout], predicts=False, epochs=1)
    assert min(shards) > 1


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("token", [4, -5, 1.5, 2.0**63])
def test_a_bad_token_is_refused_with_its_row_and_no_weight_moves(layout, token):
    recipe = Recipe(tokens=4, rows=11)
    model, (good, y, _) = SequenceModel(recipe), recipe.data()
    before, bad = weights_of(model), good.copy()
    bad[10, 2, 0] = token
    for at_end in (False, True):
        with guarded_layout(layout, at_end):
            with pytest.raises(IndexError, match=r"^X holds \S+ at row 10, position \(2, 0\)"):
                recipe.fit(model, bad, y, None, shuffle=False)
            with pytest.raises(IndexError, match=r"^validation X holds \S+ at row 10"):
                recipe.fit(model, good, y, None, validation=(bad, y))
            with pytest.raises(IndexError, match="at row 10 of X"):
                model.predict(bad)
    assert np.array_equal(weights_of(model), before)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("lr", [1.0, 1e150])
def test_an_index_that_training_moves_out_of_range_is_refused(layout, lr):
    def forward(m, x):
        return take(m.table, m.at // 1) * x[0] - m.at

    model = Custom(forward, table=[Value(1.0), Value(2.0), Value(3.0)], at=Value(0.5))
    before = weights_of(model)
    with guarded_layout(layout, at_end=True), pytest.raises(IndexError, match="whole index"):
        nn.fit(model, np.ones((20, 1)), lr=lr, batch_size=2)
    assert np.array_equal(weights_of(model), before)
