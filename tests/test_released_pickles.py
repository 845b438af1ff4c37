"""Files that releases 0.1 (01763e2) and 0.2 (798def1) made, and their numbers. Never rewrite."""

import math
import pickle
import pickletools
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from pytest import approx

import autograd_core as ag
import nn

HERE = Path(__file__).parent
X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]


@pytest.fixture(params=["as released", "pickled again"])
def load(request):
    def load(name, release="0.1"):
        thing = pickle.loads((HERE / f"pickles-{release}/{name}.pickle").read_bytes())
        return thing if request.param == "as released" else pickle.loads(pickle.dumps(thing))

    return load


def test_a_model_goes_on_training_with_its_optimizer(load, engine, tmp_path):
    model, optimizer = load("model-and-optimizer")
    released = [0.38462658154046936, 0.4396292722525068, 0.4385205634521745, 0.3822987607902555]
    assert model.predict(X) == approx(released, rel=1e-12)
    assert ag.explain(nn.mse(model(X[1]), 1), "layer0.neuron2.w1").n_paths == 1
    history = nn.fit(model, X, y, optimizer=optimizer, method="batch", epochs=2, engine=engine)
    assert history.loss == approx([0.23084111497789778, 0.22122298911448163], rel=1e-12)
    assert optimizer.steps == 5
    nn.save(model, tmp_path / "model")
    assert nn.load(tmp_path / "model").predict(X).tolist() == model.predict(X).tolist()


def test_a_history(load):
    history = load("history")
    assert history.loss == [0.2602081886426105, 0.24257655938104167, 0.23635804274740632]
    assert (history.update_loss, history.val_loss[-1]) == (history.loss, 0.23084111497789778)
    assert history.weights[-1, :2].tolist() == [-0.7560781819181827, 1.2201636596802135]
    assert history.plot().lines[0].get_ydata().tolist() == history.loss


def test_estimators(load):
    classifier, regressor = load("estimators")
    assert classifier.predict(X).tolist() == ["no", "yes", "yes", "yes"]
    assert classifier.predict_proba(X)[0, 1] == approx(0.004848966950334662, rel=1e-11)
    assert regressor.predict(X)[3] == approx(3.9906287928233, rel=1e-12)
    assert len(regressor.history_.loss) == 60
    assert regressor.fit(X, [4, 3, 2, 1]).predict(X) == approx([4, 3, 2, 1], abs=0.2)


def test_a_graph(load):
    a, b, out = load("graph")
    slopes = [4.42420326134727, 1.075907333116054]
    assert (out.data, out.label, out.op, [a.grad, b.grad]) == (
        7.828877445943345,
        "out",
        "total",
        slopes,
    )
    assert ag.gradients(out, [a, b]) == approx(slopes, rel=1e-15)
    assert ag.gradients(out, a, create_graph=True).data == approx(slopes[0], rel=1e-15)
    assert ag.explain(out, "b").value == approx(slopes[1], rel=1e-15)
    assert "<svg" in ag.draw(out).svg
    (2 * out).backward()
    assert a.grad == approx(3 * slopes[0], rel=1e-15)


def test_the_users_own_module_primitives_and_compiled_functions(load):
    spring, (perceptron, optimizer), (x, slope) = load("own-code")
    assert spring.predict([[8.0]]).tolist() == [164.0]
    assert ag.grad(spring.root)(8.0) == 1 / 12
    assert perceptron.predict(X).tolist() == [0, 0, 1, 1]
    assert (optimizer.momentum, optimizer.params[0] is perceptron.w[0]) == (0.5, True)
    assert slope.data == math.cos(1.0)
    with pytest.raises(TypeError, match="sin has no second derivative"):
        ag.gradients(slope, x)


def test_an_embedding_goes_on_training_with_its_optimizer(load, engine):
    model, optimizer = load("model-and-optimizer", "0.2")
    tokens, tags = [[0, 1], [2, 0], [1, 2], [2, 2]], [0, 1, 1, 0]
    assert model.predict(tokens)[0] == approx([-0.44063000836343497, 0.324864607544998], rel=1e-12)
    options = {"optimizer": optimizer, "method": "batch", "epochs": 2, "engine": engine}
    history = nn.fit(model, tokens, tags, loss=nn.cross_entropy, **options)
    assert history.loss == approx([0.7587531404944655, 0.7331861369844164], rel=1e-12)


def test_a_history_with_validation(load):
    history = load("history", "0.2")
    assert history.loss == [0.941198729981548, 0.8577821955569028, 0.7981940424480559]
    assert history.val_loss[-1] == 0.7587531404944655
    assert history.weights[-1, :2].tolist() == [0.27405057662689675, 0.01778080813014285]


def test_estimators_go_on_with_partial_fit(load):
    classifier, regressor = load("estimators", "0.2")
    assert classifier.predict_proba(X)[0, 1] == approx(0.5238014498427602, rel=1e-11)
    classifier.partial_fit(X, ["no", "yes", "yes", "no"])
    assert classifier.predict_proba(X)[0, 1] == approx(0.485914339207693, rel=1e-10)
    assert regressor.predict(X)[3] == approx(2.528161207286479, rel=1e-11)
    regressor.partial_fit(X, [1, 2, 3, 4])
    assert regressor.predict(X)[3] == approx(2.6436227027534382, rel=1e-10)


def test_a_graph_with_a_root_and_a_cross_entropy(load):
    a, b, loss = load("graph", "0.2")
    slopes = [0.28773879839291305, 0.38365173119055085]
    assert (loss.data, [a.grad, b.grad]) == (1.4580200879470337, slopes)
    assert ag.gradients(loss, [a, b]) == approx(slopes, rel=1e-14)
    slope = ag.gradients(loss, a, create_graph=True)
    assert ag.gradients(slope, a) == approx(0.0011302000973355195, rel=1e-11)
    assert ag.explain(loss, "a").n_paths == 2


def test_functions(load):
    cube_root, slope, curvature, along = load("functions", "0.2")
    assert ag.jit(ag.grad(cube_root))(8.0) == 1 / 12
    assert (slope(3.0), *slope.map([1.0]), curvature(3.0), along(3.0, 5.0)) == (6, 2, 2, 10)


def test_a_model_file_with_column_names():
    model = nn.load(HERE / "format-version-1-columns.safetensors")
    frame = pd.DataFrame(X, columns=["age", "dose"])
    assert model.predict(frame)[1::2] == approx([0.405937820771039, 0.5085286895767279], rel=1e-12)
    with pytest.raises(ValueError, match="order"):
        model.predict(frame[["dose", "age"]])


@pytest.mark.parametrize("file", sorted(HERE.glob("pickles-*/*.pickle")), ids=lambda x: x.stem)
def test_a_new_pickle_names_only_public_entry_points(file):
    again = pickle.dumps(pickle.loads(file.read_bytes()), protocol=3)
    named = {x for op, x, _ in pickletools.genops(again) if op.name == "GLOBAL"}
    ours = {x for x in named if x.startswith(("nn", "autograd_core"))}
    public = {"nn.estimators MLPClassifier", "nn.estimators MLPRegressor", "nn.losses mse"}
    public.add("nn.layers step_passing_gradient")  # which an old perceptron holds as its own
    assert ours - public == {"autograd_core rebuild"}


def test_a_new_perceptron_names_no_function():
    assert b"step_passing" not in (stored := pickle.dumps(nn.Perceptron(2, seed=0)))
    assert pickle.loads(stored).predict(X).tolist() == nn.Perceptron(2, seed=0).predict(X).tolist()


def test_old_modules_are_found_before_anything_is_imported():
    script = "import pickle, sys; pickle.loads(open(sys.argv[1], 'rb').read())"
    for old in ("autograd_core.native.functions.compiled\nCompiled", "nn.data\none_hot"):
        direct = f"import pickle; assert callable(pickle.loads({f'c{old}{chr(10)}.'.encode()}))"
        subprocess.run([sys.executable, "-c", direct], check=True)
    file = HERE / "pickles-0.2/functions.pickle"
    subprocess.run([sys.executable, "-c", script, file], check=True, cwd=HERE.parent)
