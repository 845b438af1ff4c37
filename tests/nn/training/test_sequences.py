"""Tokens, nested samples, padding and weights, on both engines."""

import math
import warnings

import numpy as np
import pytest

import autograd_core as ag
import nn

both_engines = pytest.mark.parametrize("engine", ["native", "eager"])
TOKENS = np.array([[0, 1, 2], [3, 2, 1], [1, 1, 0], [2, 0, 3], [0, 3, 3]])
NEXT = np.array([[1, 2, -1], [2, -1, -1], [1, 0, 3], [0, 3, -1], [3, 3, 0]])


def padded_loss(logits, targets):
    return ag.total(nn.cross_entropy(z, t, ignore=-1) for z, t in zip(logits, targets, strict=True))


class OwnLoss(nn.Module):
    """A sample is a row of tokens and a row of targets."""

    def __init__(self):
        self.table = nn.Embedding(4, 4, seed=0)

    def forward(self, x):
        return padded_loss(self.table(x[0]), x[1])


def by_hand(weights):
    """The mean weighted loss of a bigram table, and the table after one step at a rate of 1."""
    table = nn.Embedding(4, 4, seed=0).state_dict()["weight"]
    p = np.exp(table) / np.exp(table).sum(axis=1, keepdims=True)
    loss = 0.0
    for row, i in np.argwhere(NEXT >= 0):
        token, target, share = TOKENS[row, i], NEXT[row, i], weights[row] / len(TOKENS)
        loss -= share * np.log(p[token, target])
        table[token] -= share * (p[token] - np.eye(4)[target])
    return loss, table.ravel()


@both_engines
@pytest.mark.parametrize("weights", [None, [2, 0, 0.5, 1, 3]])
@pytest.mark.parametrize("has_y", [True, False])
def test_one_step_matches_numpy(engine, weights, has_y):
    options = {"method": "batch", "lr": 1, "epochs": 1, "engine": engine, "sample_weight": weights}
    if has_y:
        history = nn.fit(model := OwnLoss().table, TOKENS, NEXT, loss=padded_loss, **options)
    else:
        history = nn.fit(model := OwnLoss(), np.stack([TOKENS, NEXT], axis=1), **options)
    loss, table = by_hand(weights or [1] * 5)
    assert history.loss == pytest.approx([loss], rel=1e-13)
    assert model.to_vector() == pytest.approx(table, rel=1e-12)


@both_engines
def test_validation_with_no_y_and_with_weights(engine):
    X, weights = np.stack([TOKENS, NEXT], axis=1), np.array([2, 0, 0.5, 1, 3])
    for validation, trained, counted in [
        (X, None, np.ones(5)),
        (X.tolist(), weights, np.ones(5)),
        ((X, None, weights), None, weights),
        (0.4, weights, np.array([0, 0, 0, 1, 3]) * 5 / 2),
    ]:
        options = {"validation": validation, "sample_weight": trained, "engine": engine}
        history = nn.fit(model := OwnLoss(), X, epochs=1, shuffle=False, **options)
        assert history.val_loss == pytest.approx([np.mean(model.predict(X) * counted)])


@both_engines
def test_a_weight_of_zero_silences_an_infinite_loss(engine):
    models = [nn.Neuron(1, "identity", seed=0) for _ in range(2)]
    options = {"method": "batch", "reduction": "sum", "epochs": 2, "engine": engine}
    with pytest.warns(UserWarning, match="typical size"):
        nn.fit(models[0], [1, 2], [1, 1e200], sample_weight=[1, 0], **options)
    nn.fit(models[1], [1], [1], **options)
    assert models[0].to_vector() == pytest.approx(models[1].to_vector(), rel=1e-14)


@both_engines
def test_nested_outputs_meet_nested_targets(engine):
    target = np.arange(8.0).reshape(1, 4, 2)
    model = nn.Embedding(4, 2, seed=0)
    nn.fit(model, [[3, 2, 1, 0]], target, lr=4.0, epochs=1, engine=engine)
    assert model.predict([[3, 2, 1, 0]]) == pytest.approx(target)
    with pytest.raises(ValueError, match=r"shape \(4, 2\) but the target has shape \(2, 4\)"):
        nn.fit(model, [[3, 2, 1, 0]], target.reshape(1, 2, 4), engine=engine)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sample_weight": [1, 1, -1, 1, 1]}, "holds -1 at row 2"),
        ({"sample_weight": [1, math.nan, 1, 1, 1]}, "holds nan at row 1"),
        ({"sample_weight": [1, 1]}, r"each of X's 5 rows, got shape \(2,\)"),
        ({"sample_weight": [0] * 5}, "0 for every row"),
        ({"y": None}, "no y was given"),
        ({"y": None, "loss": None}, "returned 12 numbers"),
        ({"y": None, "loss": None, "validation": (TOKENS, NEXT)}, "X alone"),
        ({"loss": nn.cross_entropy}, "one position at a time"),
        ({"X": [[1, 2], [1, 2, 3]]}, r"row 1 has length 3 .* \(3 - len\(row\)\).*ignore=-1"),
        ({"X": np.array([[1, 2], [1]], object)}, "row 1 has length 1 .* pad"),
        ({"X": [[[1], [2]], [[1], [2, 3]]]}, r"row 1\[1\] has length 2"),
        ({"X": [[[1, 2], [3, math.inf]]]}, r"inf at row 0, position \(1, 1\)"),
        ({"validation": (np.ones((2, 3, 1)), NEXT[:2])}, r"validation X has shape \(3, 1\)"),
    ],
)
def test_bad_input_is_explained(options, message):
    with pytest.raises(ValueError, match=message):
        nn.fit(nn.Embedding(4, 4), **{"X": TOKENS, "y": NEXT, "loss": padded_loss, **options})


@both_engines
@pytest.mark.parametrize("token", [4, -5, 1.5, 1e300])
@pytest.mark.parametrize("role", ["", "validation "])
def test_a_bad_token_is_refused_before_the_first_update(engine, token, role):
    good = np.zeros((300, 2, 3))
    bad = good.copy()
    bad[298, 0, 2] = token
    model = OwnLoss()
    optimizer, before = nn.SGD(model.parameters(), 0.1), model.to_vector()
    optimizer.step = None  # the eager engine would call it
    X, validation = (good, bad) if role else (bad, None)
    with pytest.raises(IndexError, match=rf"^{role}X holds .* row 298, position \(0, 2\)"):
        nn.fit(model, X, validation=validation, optimizer=optimizer, engine=engine)
    assert np.array_equal(model.to_vector(), before)


def test_a_bad_token_is_told_from_equal_numbers():
    def squares(rows, y):
        return rows[0][0] * y[0]

    with pytest.raises(IndexError, match="X holds 9 at row 1, column 1"):
        nn.fit(nn.Embedding(4, 1), [[0, 0], [0, 9]], [[0, 0], [9, 9]], loss=squares)
    with pytest.raises(IndexError, match=r"row 1 of X: .* got 9.0 \(at column 1\)"):
        nn.Embedding(4, 1).predict([[0, 0], [0, 9]])


class Mixed(nn.Module):
    def __init__(self):
        self.table, self.slope = nn.Embedding(900, 1, seed=0), ag.Value(0.0)

    def forward(self, x):
        return self.table(x[0])[0] * (x[0] != 0) + self.slope * x[1]


@both_engines
def test_only_columns_with_a_slope_can_be_badly_scaled(engine):
    with warnings.catch_warnings(action="error"):
        nn.fit(Mixed(), [[899, 1], [700, 2]], [0, 1], epochs=1, engine=engine)
    with pytest.warns(UserWarning, match="column 1 has a typical size of 200"):
        nn.fit(Mixed(), [[899, 200], [700, 200]], [0, 1], epochs=1, lr=1e-9, engine=engine)


@pytest.mark.parametrize("as_index", [int, lambda token: token])
@pytest.mark.parametrize("container", [list, np.array])
def test_indexing_a_list_offers_take_and_still_trains(as_index, container):
    class Plain(nn.Module):
        def __init__(self):
            self.table = container([ag.Value(0.0) for _ in range(500)])

        def forward(self, x):
            return self.table[as_index(x[0])]

    model = Plain()
    with pytest.warns(ag.EagerWarning, match=r"take\(table, index\)") as caught:
        nn.fit(model, [499, 300], [3, 5], method="stochastic", lr=0.5, epochs=1)
    assert len(caught) == 1
    with pytest.warns(ag.EagerWarning, match=r"take\(table, index\)"):
        assert model.predict([300, 499, 0]).tolist() == [5, 3, 0]


@pytest.mark.parametrize("ignore", [-100, 0])
def test_an_ignored_class_has_no_loss_on_the_same_path(ignore):
    def loss(z, t):
        return nn.cross_entropy(z, t, ignore=ignore)

    compiled = ag.jit(ag.value_and_grad(loss))
    for run in (compiled, ag.value_and_grad(loss)):
        value, slopes = run([-math.inf, 2.0], float(ignore))
        assert (value, list(slopes)) == (0, [0, 0])
        value, slopes = run([0.0, 0.0], 1.0)
        assert (value, list(slopes)) == (math.log(2), [0.5, -0.5])
        with pytest.raises(ValueError, match=f"or the ignored {ignore}, got 2"):
            run([0.0, 0.0], 2.0)
    shown = ag.draw(loss([ag.Value(1.0), ag.Value(2.0)], ignore))._repr_svg_()
    assert "ignored class" in shown
