"""The watch on Python state: a compiled function gives what the plain call would."""

import copy
import datetime
import functools
import logging
import operator
import random
import secrets
import sys
import time
import types
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pytest
import scipy.interpolate
import scipy.sparse
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import autograd_core as ag
import nn
from autograd_core import EagerWarning, Value, grad, jit
from autograd_core.tracing.state.reach import Reach
from tests.models import Custom, data, weights_of


def notebook(source, **names):
    """The globals of a notebook that has run `source`."""
    names = {"__name__": "__main__", "np": np, "pd": pd, "ag": ag} | names
    exec(source, names)
    return names


# Each way of holding a thing: how to make the holder, to read `{}` and to write to it.
HOLDERS = {
    "list": ("[0.0, {}]", "{}[1]", "{}[1] = new"),
    "dict": ("dict(k={})", "{}['k']", "{}['k'] = new"),
    "dict.get": ("OrderedDict(k={})", "{}.get('k')", "{}.update(k=new)"),
    "deque": ("deque([{}], 1)", "{}[0]", "{}.append(new)"),
    "namespace": ("SimpleNamespace(k={})", "{}.k", "{}.k = new"),
    "dataclass": ("Data({})", "{}.k", "{}.k = new"),
    "slots": ("Slotted({})", "{}.k", "{}.k = new"),
    "property": ("Hidden({})", "{}.shown", "{}._k = new"),
    "method of a method": ("Hidden({})", "{}.outer()", "{}._k = new"),
    "__getitem__": ("Hidden({})", "{}[0]", "{}._k = new"),
    "class attribute": ("type('Own', (), dict(k={}))()", "{}.k", "type({}).k = new"),
    "hidden class attribute": ("type('Own', (), dict(k={}))()", "{}.k", "{}.k = new"),
    "static method": (
        "with_static({})",
        "{}.get()",
        "{}.get.set(new)",
    ),
    "class": ("type('Own', (), dict(k={}))", "{}.k", "{}.k = new"),
    "module": ("module({})", "{}.k", "{}.k = new"),
    "getattr": ("Hidden({})", "getattr({}, '_' + 'k'.lower())", "{}._k = new"),
    "match": ("Data({})", "matched({})", "{}.k = new"),
    "attrgetter": ("Hidden({})", "k_of({})", "{}._k = new"),
    "context": ("in_context({})", "{}.get()", "{}.set(new)"),
    "default": ("with_default({})", "{}()", "{}.__defaults__ = (new,)"),
    "closure": ("closure({})", "{}()", "{}.set(new)"),
    "list in a tuple": ("Pair(0, [{}])", "{}.right[0]", "{}.right[0] = new"),
    "partial": ("partial(getitem, [{}], 0)", "{}()", "{}.args[0][0] = new"),
    "bound built-in": ("dict(k={}).get", "{}('k')", "{}.__self__['k'] = new"),
    "object array": ("boxed({})", "{}[0]", "{}[0] = new"),
}
NUMBER_HOLDERS = {
    "array": ("np.full((2, 2), {})", "{}[1, 0]", "{}[1, 0] = new"),
    "view": ("np.full(6, {})[::2]", "{}[1]", "{}.base[2] = new"),
    "masked": ("np.ma.array([{}, 9.0], mask=[0, 1])", "{}.sum()", "{}[0] = new"),
    "frame": ("pd.DataFrame(dict(y=[{}], n='a'))", "{}.y.sum()", "{}['y'] = new"),
    "series": ("pd.Series([{}], ['a'])", "{}['a']", "{}.iloc[0] = new"),
    "sparse": ("csr_array([[{}]])", "{}.sum()", "{}.data[0] = new"),
    "set": ("set([{}])", "max({})", "(lambda s: (s.clear(), s.add(new)))({})"),
    "Value": ("ag.Value({})", "{}", "{}.data = new"),
    "grad": ("with_grad({})", "{}.grad", "{}.grad = new"),
}
# Each way in which `f` comes by `root`, whose number is `READ`.
ENTRANCES = {
    "global": "f = lambda x: x * READ",
    "default": "f = lambda x, root=root: x * READ",
    "keyword default": "f = lambda x, *, root=root: x * READ",
    "closure": "f = (lambda root: lambda x: x * READ)(root)",
    "partial": "f = partial(lambda root, x: x * READ, root)",
    "comprehension": "f = lambda x: sum(x * READ for _ in [0])",
    "self": "class F:\n def __call__(self, x): root = self.root; return x * READ\n"
    "f = F(); f.root = root",
}
# Each way of calling a helper `f`, which gives the next `f`.
WRAPPERS = {
    "helper": "(lambda g: lambda x: g(x))(f)",
    "jit": "ag.jit(f)",
    "grad": "ag.grad((lambda g: lambda x: g(x) * x)(f))",
    "partial": "partial(f)",
    "in a dict": "(lambda d: lambda x: d['g'](x))(dict(g=f))",
    "method": "Caller(f).call",
    "singledispatch": "singledispatch((lambda g: lambda x: g(x))(f))",
    "vectorize": "(lambda v: lambda x: v([x])[0])(np.vectorize(f, otypes='O'))",
}
PRELUDE = """
from collections import OrderedDict, deque, namedtuple
from dataclasses import dataclass
from functools import partial, singledispatch
from operator import attrgetter, getitem
from contextvars import ContextVar
from types import ModuleType, SimpleNamespace
from scipy.sparse import csr_array

k_of = attrgetter("_k")
Pair = namedtuple("Pair", "left right")

@dataclass
class Data:
    k: object

class Slotted:
    __slots__ = ("k",)
    def __init__(self, k): self.k = k

class Hidden:
    def __init__(self, k): self._k = k
    shown = property(lambda self: self._k)
    def outer(self): return self.inner()
    def inner(self): return self._k
    def __getitem__(self, i): return self._k

class Caller:
    def __init__(self, g): self.g = g
    def call(self, x): return self.g(x)

def module(k):
    made = ModuleType("settings"); made.k = k; return made

def closure(k):
    def get(): return k
    def put(new):
        nonlocal k; k = new
    get.set = put
    return get

def with_static(k):
    class Own: get = staticmethod(closure(k))
    return Own

def matched(holder):
    match holder:
        case Data(found): return found

def in_context(k):
    return ContextVar("k", default=k)

def with_default(k):
    return lambda k=k: k

def boxed(k):
    made = np.empty(1, object); made[0] = k; return made

def with_grad(k):
    made = ag.Value(0.0); made.grad = k; return made
"""


def check_route(holders, entrance, wrappers, edits, as_argument=False):
    """`holders` go from the outside in. An edit is a level, and a number to put below it."""

    def made(level, number):
        return functools.reduce(lambda x, h: h[0].format(x), holders[level:][::-1], repr(number))

    def read(level):
        return functools.reduce(lambda x, h: h[1].format(x), holders[:level], "root")

    names = notebook(f"{PRELUDE}\nroot = {made(0, 2.0)}")
    if as_argument:
        names["f"] = eval(f"lambda x, root: x * {read(None)}", names)
    else:
        exec(ENTRANCES[entrance].replace("READ", read(None)), names)
        for wrapper in wrappers:
            exec(f"f = {WRAPPERS[wrapper]}", names)
    arguments = [names["root"]] * as_argument
    compiled, factor = jit(names["f"]), 2 ** (0 if as_argument else wrappers.count("grad"))
    for level, number in [(None, 2.0), *edits]:
        if level is not None:
            level %= len(holders)
            edit = holders[level][2].format(read(level))
            exec(f"new = {made(level + 1, number)}; {edit}", names)
        plain = names["f"](Value(1.5), *arguments).data
        assert plain == 1.5 * number * factor
        assert compiled(1.5, *arguments) == compiled(1.5, *arguments) == plain
        assert np.ravel(compiled.map([1.5], *arguments)).tolist() == [plain]


@pytest.mark.parametrize("as_argument", [False, True])
@pytest.mark.parametrize("name", HOLDERS | NUMBER_HOLDERS)
def test_an_edit_to_each_kind_of_holder_is_seen(name, as_argument):
    if not (as_argument and name in ("Value", "grad")):  # given Values, jit(f) is just f
        check_route([(HOLDERS | NUMBER_HOLDERS)[name]], "global", [], [(0, 3.0)], as_argument)


@given(
    st.lists(st.sampled_from(sorted(HOLDERS)), min_size=1, max_size=3),
    st.lists(st.sampled_from(sorted(NUMBER_HOLDERS.keys() - {"Value", "grad"})), max_size=1)
    | st.sampled_from([["Value"], ["grad"]]),
    st.sampled_from(sorted(ENTRANCES)),
    st.lists(st.sampled_from(sorted(WRAPPERS)), max_size=3),
    st.lists(st.tuples(st.integers(0, 3), st.sampled_from([2.0, 3.0, -0.5])), max_size=3),
    st.booleans(),
)
def test_generated_routes_to_state(outer, inner, entrance, wrappers, edits, as_argument):
    holders = [*map(HOLDERS.get, outer), *map(NUMBER_HOLDERS.get, inner)]
    # A function in a class becomes a method.
    holders = [
        (h[0].replace("k={}", "k=staticmethod({})"), *h[1:]) if "type(" in h[0] else h
        for h in holders
    ]
    holders = [
        (*h[:2], h[2].replace("new", "staticmethod(new)")) if h[2].startswith("type") else h
        for h in holders
    ]
    as_argument &= not {"Value", "grad"} & set(inner)
    check_route(holders, entrance, wrappers, edits, as_argument)


def test_a_setting_behind_grad():
    names = notebook("k = 2.0; force = ag.grad(lambda x: k*x*x); f = lambda x: x - 0.1*force(x)")
    step = jit(names["f"])
    assert step(1.0) == approx(0.6)
    names["k"] = 3.0
    assert step(1.0) == approx(0.4)


def test_an_attribute_that_is_stored_by_name_and_read_by_getattr():
    names = notebook(
        "class C:\n def __init__(self): self.k = 2.0\n"
        "c = [[[C()]]]; f = lambda x: isinstance(c, C) + x * getattr(c[0][0][0], 'k')"
    )
    f = jit(names["f"])
    assert f(1.0) == 2
    names["c"][0][0][0].k = 3.0
    assert f(1.0) == 3


def test_a_function_argument_and_redefined_code():
    names = notebook("k = 2.0\ndef g(x): return k * x\ndef other(x): return -x")
    f = jit(lambda x, g: g(x))
    assert f(1.0, names["g"]) == 2
    names["k"] = 3.0
    assert f(1.0, names["g"]) == 3
    names["g"].__code__ = names["other"].__code__  # as %autoreload does
    assert f(1.0, names["g"]) == -1


def test_a_module_imported_inside_and_a_deleted_name(monkeypatch):
    monkeypatch.setitem(sys.modules, "my_settings", settings := types.ModuleType("my_settings"))
    names = notebook("j = 1.0\ndef f(x):\n from my_settings import k\n return j * k * x")
    f = jit(names["f"])
    for settings.k in (2.0, 3.0):
        assert f(1.0) == settings.k
    del names["j"]
    with pytest.raises(NameError):
        f(1.0)


@pytest.mark.parametrize("size", [10, 10_000, 300_000])
def test_tables_edited_in_place(size):
    t, df = np.arange(float(size)), pd.DataFrame({"x": 1.0, "y": np.ones(size)})
    f = jit(lambda a: a * t.max() + df["y"].mean())
    assert f(1.0) == size
    t -= t.mean()
    assert f(1.0) == (size + 1) / 2
    df["y"] *= 10
    assert f(0.0) == 10


@pytest.mark.filterwarnings("ignore:.*number by number")
def test_every_number_is_compared_where_the_trace_used_as_many():
    t = np.ones(30_011)
    f = jit(lambda a: ag.dot(t, [a] * len(t)))
    assert f(1.0) == len(t)
    t[17] = 2.0
    assert f(1.0) == len(t) + 1


def test_a_model_that_is_rebuilt_in_part():
    model = nn.MLP(2, [3, 1], "tanh", seed=0)
    f, x = jit(model), [0.5, -1.0]
    for edit in (
        lambda: None,
        lambda: operator.setitem(model.layers, -1, nn.Layer(3, 1, "sigmoid", seed=1)),
        lambda: setattr(model.layers[0].neurons[1], "activation", "relu"),
        lambda: operator.setitem(model.layers[0].neurons[0].w, 0, Value(5.0)),
    ):
        edit()
        assert f(x) == model(x).data


def test_library_objects_that_hold_numbers():
    curve, law = scipy.interpolate.interp1d([0, 1], [0.0, 2.0]), scipy.stats.norm(loc=1.0)
    f = jit(lambda x: x * float(curve(0.5)) + law.mean())
    assert f(1.0) == 2
    curve.y[1], law.kwds["loc"] = 4.0, 5.0
    assert f(1.0) == approx(float(curve(0.5)) + 5)


AVERAGES = {
    "global": "mean = 0.0\ndef f(x):\n global mean\n mean += (x - mean) / 2\n return mean",
    "dict": "s = {'m': 0.0}\ndef f(x):\n s['m'] = (s['m'] + x) / 2\n return s['m']",
    "attribute of f": "def f(x):\n f.m = (getattr(f, 'm', 0) + x) / 2\n return f.m",
    "list": "seen = []\ndef f(x):\n seen.append(x)\n return x - x / 2 ** len(seen)",
    "array": "n = np.zeros(1)\ndef f(x):\n np.add(n, 1, out=n)\n return x - x / 2 ** n[0]",
    "frame": "d = pd.DataFrame({'w': [1.0]})\ndef f(x):\n d['w'] /= 2\n return x - x * d.w[0]",
    "iterator": "n = iter([2, 4, 8])\nf = lambda x: x - x / next(n)",
    "needs floats": "s = [0.0]\ndef f(x):\n s[0] += 1\n return 1 - float(2 * x) ** -s[0]",
}


@pytest.mark.parametrize("name", AVERAGES)
def test_a_function_with_a_memory_runs_once_for_each_call(name):
    f = jit(notebook(AVERAGES[name])["f"])
    with pytest.warns(EagerWarning) as caught:
        assert [f(1.0), f(1.0), *f.map([1.0])] == [0.5, 0.75, 0.875]
    assert len(caught) == 1


def test_an_argument_is_written_to_once_though_the_trace_fails():
    log = []
    with pytest.warns(EagerWarning):
        assert jit(lambda x, log: log.append(1.0) or float(x) * len(log))(2.0, log) == 2
    assert log == [1.0]


def test_an_iterator_as_an_argument_is_not_used_up():
    slope = grad(lambda w, pairs: sum((w * x - y) ** 2 for x, y in pairs))
    with pytest.warns(EagerWarning, match="iterator"):
        assert jit(slope)(2.0, zip([1, 2], [0, 1], strict=True)) == 16


def test_one_path_does_not_miss_what_another_stores():
    names = notebook("last = 0.0\ndef f(x):\n global last\n if x > 0: last = x\n return last")
    f = jit(names["f"])
    assert [f(1.0), f(2.0), f(-1.0), f(3.0), f(-1.0)] == [1, 2, 2, 3, 3]


@pytest.mark.parametrize(
    "draw",
    [
        lambda: np.random.default_rng().random() < 1e-9,
        lambda: np.random.RandomState().rand() < 1e-9,
        lambda: random.Random().random() < 1e-9,
        lambda: secrets.randbelow(10**9) < 1,
        lambda: scipy.stats.bernoulli.rvs(1e-9),
        lambda: time.time() < 0,
        lambda: datetime.datetime.now().year < 0,
    ],
)
def test_a_source_that_has_no_name_is_not_frozen(draw):
    with pytest.warns(EagerWarning, match="random|clock"):
        assert jit(lambda x: x + draw())(1.0) == 1


def test_a_seeded_stream_is_the_plain_calls():
    ours, theirs = np.random.default_rng(1), np.random.default_rng(1)
    f = jit(lambda x: x + ours.normal())
    with pytest.warns(EagerWarning, match="random"):
        assert [f(0.0), f(0.0)] == theirs.normal(size=2).tolist()


def seeds_itself(x):
    np.random.seed(0)
    return x * np.random.rand()


@functools.cache
def cached(n):
    return float(n)


def memoises(x, memo={}):  # noqa: B006
    return x * memo.setdefault("k", 3.0)


@dataclass
class Chatty:
    log: list = field(default_factory=list)
    history: dict = field(default_factory=lambda: defaultdict(list))
    calls: int = 0
    rows: object = field(default_factory=lambda: iter(range(9)))  # which it never mentions

    def __call__(self, x):
        self.calls += 1
        self.log.append(x)
        self.history["x"].append(x)
        self.last = x
        self.hidden = [ag.tanh(x), np.log(x)]
        logging.getLogger(__name__).debug("called")
        return self.hidden[0] + (x + Value(1.0)).log()


@pytest.mark.parametrize(
    "f",
    [seeds_itself, memoises, Chatty(), lambda x: x * np.random.default_rng(0).random() * cached(2)],
)
def test_harmless_state_still_compiles(f, capsys):
    plain = copy.deepcopy(f)
    compiled = jit(grad(lambda x: print("ran") or f(x)))
    assert [compiled(1.0) for _ in range(4)] == [grad(plain)(1.0)] * 4
    capsys.readouterr()
    assert (compiled(2.0), capsys.readouterr().out) == (grad(plain)(2.0), "")
    if isinstance(f, Chatty):
        assert (f.calls, f.log, f.history["x"], f.last) == (5, [1, 1, 1, 1, 2], f.log, 2)
        assert {type(x) for x in [*f.log, *f.history["x"], *f.hidden]} == {float}


def test_a_function_is_recorded_once_and_run_once_on_floats(capsys):
    jit(lambda x: print(type(x).__name__) or np.exp(x))(1.0)
    assert capsys.readouterr().out.split() == ["Traced", "float"]


def test_what_is_not_mentioned_is_not_watched():
    names = notebook("df = pd.DataFrame({'a': [1.0]}); f = lambda x: np.sum(ag.exp(x))")
    routes = [x.route for x in Reach([names["f"]]).read.values() if x.matters_between_calls]
    assert sorted(routes) == ["<lambda>", "ag", "np"]


def test_state_that_returns_is_not_compiled_again():
    settings = {"k": 1.0}
    f = jit(lambda x: x * settings["k"])
    for settings["k"] in (1.0, 2.0, 1.0, 2.0):
        assert f(1.0) == settings["k"]
    assert len(f._cache._recent) == 2


def test_naming_a_nan_leaves_no_side_effect():
    names = notebook("n = 0\ndef f(x):\n global n\n n += 1\n return ag.log(x - n)")
    with pytest.warns((EagerWarning, ag.NonFiniteWarning)):
        jit(names["f"])(0.0)
    assert names["n"] == 1


def warms_up(m, x):
    m.calls += 1
    return m.w * x[0] * (1.0 if m.calls < 20 else 2.0)


def drops_out(m, x):
    return m.w * x[0] * (np.random.default_rng().random() < 1 - 1e-9)


@pytest.mark.parametrize(("forward", "reason"), [(warms_up, "calls"), (drops_out, "random")])
def test_fit_does_not_freeze_a_memory_or_a_coin(forward, reason):
    native, eager = (Custom(forward, w=Value(0.5), calls=0) for _ in range(2))
    nn.fit(eager, *data(10, 1, 1), epochs=4, seed=0, engine="eager")
    with pytest.warns(EagerWarning, match=reason):
        nn.fit(native, *data(10, 1, 1), epochs=4, seed=0)
    assert (weights_of(native), native.calls) == (weights_of(eager), eager.calls)


def test_too_many_inputs_are_refused():
    with pytest.raises(ValueError, match="10,000,000 inputs"):
        nn.Neuron(2).predict(np.zeros((2, 10**7)))


def test_an_array_put_in_a_list_of_numbers_is_a_change():
    rates = [2.0, 3.0]
    slope = jit(grad(lambda x: np.sum(x * rates[1])))
    assert [slope(1.0) for _ in range(3)] == [3.0] * 3
    rates[1] = np.array([3.0, 4.0])  # which `==` cannot tell from a number without an error
    assert slope(1.0) == 7.0
