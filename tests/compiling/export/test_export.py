"""Exported C, compiled by gcc, and exported JavaScript, run by Node, are held to Python."""

import ctypes
import json
import math
import re
import shutil
import subprocess

import numpy as np
import pytest
import scipy.special
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import autograd_core as ag
import nn
from autograd_core import export, grad, hessian, jacobian, jit, scan, value_and_grad, while_loop
from autograd_core.backward import topological_order
from autograd_core.calculus.forms.trees import leaves_of
from autograd_core.rule import TABLE
from autograd_core.testing import expressions

pytestmark = pytest.mark.filterwarnings("ignore::autograd_core.NonFiniteWarning")
GCC = ["gcc", "-std=c99", "-Wall", "-Wextra", "-Werror", "-pedantic", "-shared", "-fPIC"]
RANDOM = np.random.default_rng(0)
NODE = """const f = (await import(process.argv[1])).default;
const attempt = (x) => {
  try { return f(x.map(Number)).map(String) }
  catch (e) { if (e instanceof RangeError) return null; throw e }
};
console.log(JSON.stringify(JSON.parse(process.argv[2]).map(attempt)));"""


def flat(thing):
    return np.concatenate([np.ravel(np.asarray(x, float)) for x in leaves_of(thing)])


def run_c(path, points):
    subprocess.run([*GCC, path, "-o", library := path.with_suffix(".so"), "-lm"], check=True)
    header = path.with_suffix(".h").read_text()
    function = getattr(ctypes.CDLL(library), re.search(r"int (\w+)\(", header)[1])
    n_in, n_out = map(int, re.findall(r"PUTS (\d+)", header))
    for x in points:
        assert len(x) == n_in
        both = np.concatenate([x, np.empty(n_out)])  # the outputs may overwrite the inputs
        yield None if function(both.ctypes, both.ctypes) else both[:n_out]


def run_js(path, points):
    texts = json.dumps([[json.dumps(x) for x in point.tolist()] for point in points])
    command = ["node", "--input-type=module", "-e", NODE, path.as_uri(), texts]
    rows = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    return [row and np.array(row, float) for row in rows]


@pytest.fixture(scope="module", params=[".c", ".mjs"])
def run(request, tmp_path_factory):
    """`run(f, example, *others)` gives the flat results for each, or None where it is refused."""
    if not shutil.which(program := "gcc" if request.param == ".c" else "node"):
        pytest.skip(f"needs {program}")

    def run(f, *points, name="f"):
        export(f, path := tmp_path_factory.mktemp("export") / f"{name}{request.param}", *points[0])
        return list((run_c if request.param == ".c" else run_js)(path, list(map(flat, points))))

    return run


def assert_same(run, f, *points, rtol=1e-11):
    for point, found in zip(points, run(f, *points), strict=True):
        assert_allclose(found, flat(f(*point)), rtol=rtol, atol=1e-13)


def test_every_row_of_the_table_with_its_slopes(run):
    rows = [rule for rule in TABLE.values() if rule.partials]

    def f(x):
        return [value_and_grad(lambda x, f=f: f(*x))(x[: len(f.partials)]) for f in rows]

    points = [[0.3, 0.6, 0.2], [2.0, 3.0, 1.5], [-0.7, 2.0, 4.0], [25.5, -3.0, 1.0]]
    assert_same(run, f, *[(x,) for x in points])


@settings(max_examples=4, phases=[Phase.generate])
@given(st.lists(expressions(), min_size=12, max_size=12))
def test_generated_functions(run, batch):
    points = [[0.3, 0.8]], [[1.7, -0.6]], [[-2.2, 0.45]]
    # Each of these is finite at every step, so that no slope is in doubt.
    batch = [f for f in batch if all(is_tame(f, *x) for x in points)]
    assert_same(run, lambda x: [x, [value_and_grad(f)(x) for f in batch]], *points, rtol=1e-8)


def is_tame(f, point):
    leaves = list(map(ag.Value, point))
    (y := f(leaves)).backward()
    return np.isfinite([[x.data, x.grad] for x in topological_order([y])]).all()


def smoothed(p, xs):
    def step(state, x):
        state = np.tanh(p[0] * state[::-1] + p[1] * x)
        return state, state[0] * state[1]

    return scan(step, np.array([0.1, 0.2]), xs)


def nested(p):
    inner = lambda s, x: scan(lambda t, k: (ag.sin(t * p[0] + k * x), None), s, np.ones(4))  # noqa: E731
    return scan(inner, p[1], np.linspace(0, 1, 7))[0]


def looked_up(p):
    return scan(lambda s, i: (s * 0.5 + ag.take(p, i) ** 2, None), 0.0, np.array([0, 1, -1, 1]))[0]


def halved(x):
    return while_loop(lambda s: s > 1.0, lambda s: 0.5 * s + 0.01 * x, x)


def swing(k):
    return ag.integrate.solve_ivp(lambda t, y: [y[1], -k * y[0]], (0, 1), [1.0, 0.0]).y[:, -1]


P, XS = np.array([0.7, -0.4]), RANDOM.normal(size=(30, 2))
PROGRAMS = {
    "structures": (lambda a, b: {"s": a[1] * b["x"], "t": (2.0, a[0])}, [1.0, 2.0], {"x": XS.T}),
    "jacobian": (jacobian(lambda x: np.sin(x) * x[0]), P),
    "hessian": (hessian(lambda x: ag.logsumexp(x * x)), P),
    "jit": (jit(grad(lambda x: x**3)), 2.0),
    "scan": (smoothed, P, XS),
    "scan's gradient": (grad(lambda p, xs: smoothed(p, xs)[1].sum(), wrt=(0, 1)), P, XS),
    "scan's hessian": (hessian(lambda p: smoothed(p, XS)[1].sum()), P),
    "nested scans": (value_and_grad(nested), P),
    "look-ups": (value_and_grad(looked_up), P),
    "while": (halved, 20.0),
    "while's jvp": (lambda x: ag.jvp(halved, (x,), (1.0,)), 20.0),
    "root": (value_and_grad(lambda a: ag.root(lambda x: x**3 + x - a, 1.0)), 3.0),
    "eigh": (grad(lambda a: ag.linalg.eigvalsh(a @ a.T)[0]), XS[:6].reshape(3, 4)),
    "primitive": (grad(ag.primitive(lambda x: x**3, lambda x, out: 3 * x * x)), 2.0),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_programs(run, name):
    f, *example = PROGRAMS[name]
    others = [x * 1.7 if isinstance(x, float | np.ndarray) else x for x in example]
    assert_same(run, f, example, others, rtol=1e-9)


def test_loops_stay_loops(tmp_path):
    export(
        lambda x: scan(lambda s, _: (ag.cos(s), None), x, length=10**6)[0], tmp_path / "f.c", 1.0
    )
    assert (tmp_path / "f.c").read_text().count("cos") == 1


def test_a_model_is_evaluated(run):
    model = nn.MLP(784, [100, 10])
    model.layers.insert(1, nn.Dropout(0.5))
    X = RANDOM.random((2, 784))
    assert_allclose(run(model, X[:1], X[1:]), model.predict(X), rtol=1e-12)
    small = nn.MLP(8, [16, 1], "tanh")
    assert_same(run, grad(small), X[:1, :8], X[1:, :8])


def test_other_branches_failed_checks_and_nan_are_refused(run):
    found = run(lambda x: x * x if x > 0 else -x, [2.0], [3.0], [-1.0], [math.nan])
    assert [x if x is None else x[0] for x in found] == [4, 9, None, None]
    assert run(ag.linalg.cholesky, [np.eye(2)], [-np.eye(2)])[1] is None
    assert (
        run(lambda x: while_loop(lambda s: s < 9, lambda s: s * x, x, 20), [2.0], [1.0])[1] is None
    )


def test_a_slope_in_doubt_is_refused_and_a_sure_one_is_not(run):
    assert run(grad(lambda x: ag.sqrt(x) ** 2), [1.0], [0.0])[1] is None
    assert run(hessian(lambda x: abs(x) * abs(x)), [1.0], [0.0])[1] is None

    def guarded(x):
        return ag.sqrt(ag.relu(x - 1)) + 3 * ag.where(x > 0, ag.exp(ag.sqrt(x)), x)

    assert_same(run, grad(guarded), [2.0], [0.0], [-1.0])


@pytest.mark.parametrize("name", ["my model", "2+x", "sin", "int", "größe", "op_relu", "x", "free"])
def test_no_name_breaks_the_source(run, name):
    weight = ag.Value(2.0, label="*/ \n #error")
    assert run(lambda x: ag.relu(x) * weight, [3.0], name=name)[0] == 6


log = []
J0 = ag.primitive(scipy.special.j0, lambda x, out: -scipy.special.j1(x), name="j0")


@pytest.mark.parametrize(
    ("f", "example", "message"),
    [
        (abs, [2], "made of floats, got 2"),
        (sum, [np.arange(3)], "made of floats"),
        (abs, [], "needs an example"),
        (abs, [math.nan], "finite"),
        (J0, [1.0], "j0 cannot run"),
        (grad(halved), [20.0], "reverse derivative of a while_loop"),
        (math.sin, [1.0], "cannot be exported"),
        (lambda x: log.append(x) or x, [1.0], "stores something"),
        (lambda x: x * nn.normal(), [1.0], "noise"),
        (lambda x: None, [1.0], "returns none"),
        (np.sum, [np.ones(100_001)], "100,000"),
        (grad(lambda x: scan(lambda s, _: (s * x, None), x, length=10**6)[0]), [1.0], "100,000"),
    ],
)
def test_what_cannot_be_exported_is_named_and_writes_nothing(tmp_path, f, example, message):
    with pytest.raises((TypeError, ValueError), match=message):
        export(f, tmp_path / "f.c", *example)
    assert not list(tmp_path.iterdir())


def test_another_suffix_is_refused(tmp_path):
    with pytest.raises(ValueError, match=r"\.c or a \.js"):
        export(abs, tmp_path / "f.onnx", 1.0)
