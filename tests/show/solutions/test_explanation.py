import copy
import gc
import shutil
import subprocess

import pytest
from pytest import approx

import nn
from autograd_core import Value, draw, explain, gradients
from tests.models import Custom
from tests.show.helpers import mazur_loss


def test_mazurs_figures_appear_in_explain():
    _, loss = mazur_loss()
    output = explain(loss, "layer1.neuron0.w0", digits=9)
    hidden = explain(loss, "layer0.neuron0.w0", digits=9)
    assert [path.factors for path in output.paths] == [
        approx((0.74136507, 0.186815602, 0.593269992))
    ]
    assert [len(path.factors) for path in hidden.paths] == [5, 5]
    assert sum(path.product for path in hidden.paths) == approx(hidden.value)
    for form in (str, lambda e: e.latex, lambda e: e._repr_html_()):
        assert "0.298371109" in form(output)
        assert "0.082167041" in form(output)
        assert "0.000438568" in form(hidden)
    assert "= layer1.neuron0.out − 0.01 =" in str(output)
    assert "= layer1.neuron0.out · (1 − layer1.neuron0.out) =" in str(output)


def test_with_no_labels_each_edge_is_a_factor():
    x = Value(3.0)
    assert [path.factors for path in explain((x * x).log(), x).paths] == [(1 / 9, 3)] * 2
    assert (explain(x, x).value, explain(x, x).paths[0].product) == (1, 1)
    unrelated = explain(x + 1, Value(1.0, "z"))
    assert (unrelated.value, unrelated.paths) == (0, [])
    assert "does not depend on z" in str(unrelated)


def test_exponentially_many_paths_are_accounted_for():
    x = y = Value(1.0, "x")
    for _ in range(3000):
        y = 0.75 * y + 0.25 * y
    solution = explain(y, x)
    assert (solution.value, solution.n_paths) == (1, 2**3000)
    assert "about 10^903 paths" in str(solution)
    assert len(str(solution)) < 10_000


def test_the_listed_paths_are_the_largest():
    model = nn.MLP(1, [1, 5, 6, 1], "tanh", seed=0)
    solution = explain(model([0.5]), "layer0.neuron0.w0")

    def products(node):
        if node.label == "layer0.neuron0.w0":
            return [1.0]
        return [
            p * rest
            for x, p in zip(node.inputs, node.partials, strict=True)
            for rest in products(x)
        ]

    every = sorted(products(model([0.5])), key=abs, reverse=True)
    assert [path.product for path in solution.paths] == approx(every[:12])
    assert solution.remainder == approx(sum(every[12:]))


def test_a_solution_never_gives_one_symbol_two_meanings():
    x = Value(3.0, "x")
    assert "∂y/∂x[left]\n  + ∂y/∂x[right]" in str(explain(x**x, x))
    twin = Value(2.0, "x")
    assert "∂y/∂x#1 = x#2 = 2" in str(explain(x * twin, x))
    assert "does not depend on another x" in str(explain(x * 2, twin))
    assert "∂y/∂(a*b)" in str(explain(Value(1.0, "a*b") * 2, "a*b"))
    assert "= ∂y/∂x[direct]\n  + ∂y/∂v1 · ∂v1/∂x" in str(explain(x + x.sin(), x))


def test_by_nodes_gives_each_gradient_once_as_a_sum_over_its_users():
    _, loss = mazur_loss()
    text = str(explain(loss, "layer0.neuron0.w0", digits=9, by="nodes"))
    assert [
        line.split()[0].removeprefix("∂loss/∂") for line in text.split("\n") if line[:1] == "∂"
    ] == [
        *("layer1.neuron1.out", "layer1.neuron1.in", "layer1.neuron0.out", "layer1.neuron0.in"),
        *("layer0.neuron0.out", "layer0.neuron0.in", "layer0.neuron0.w0"),
    ]
    assert "0.138498562 × 0.4 + (-0.038098237) × 0.5 = 0.036350306" in text
    assert text.endswith("= 0.000438568")
    with pytest.raises(ValueError, match='"paths" or "nodes"'):
        explain(loss, "loss", by="layers")


def test_by_nodes_accounts_for_what_it_leaves_out():
    w = h = Value(1.0, "w")
    for _ in range(100):
        h = h * w
    text = str(explain(h, w, by="nodes"))
    assert "through 40 more nodes" in text
    assert "(96 more terms)" in text
    assert text.endswith("+ 96 = 101")
    assert str(explain(w, w, by="nodes")).endswith("∂w/∂w = 1")


@pytest.mark.parametrize("by", ["paths", "nodes"])
def test_a_solution_is_saved_in_three_forms(by, tmp_path):
    x = Value(0.3, "α₁′ ŷ 权 50% #_$\\{")
    solution = explain(nn.cross_entropy([x.tanh(), x], 0), x, by=by)
    for suffix in ("tex", "html", "txt"):
        solution.save(tmp_path / f"a.{suffix}")
    assert (tmp_path / "a.txt").read_text("utf-8") == f"{solution}\n"
    assert solution._repr_html_() in (tmp_path / "a.html").read_text("utf-8")
    assert r"\alpha" in (tmp_path / "a.tex").read_text("ascii")
    with pytest.raises(ValueError, match=r"\.tex, \.html or \.txt"):
        solution.save(tmp_path / "a.pdf")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_the_latex_document_compiles(tmp_path):
    x = Value(0.3, "α₁′ ŷ 权 50% #_\\{")
    explain(nn.cross_entropy([x.tanh(), 1e-9 * x], 0) + x, x).save(tmp_path / "a.tex")
    subprocess.run(["pdflatex", "-halt-on-error", "a.tex"], cwd=tmp_path, check=True, timeout=60)


def test_weights_are_found_by_the_names_that_named_parameters_gives():
    def forward(self, x):
        return self.net(x) * self.b + self.table["a.b"][1] * self.one(x) * self.table["a.b"][0]

    table = {"a.b": [Value(2.0), Value(3.0, "mine")]}
    net, one = nn.MLP(1, [2, 1], "tanh", seed=0), nn.Neuron(1, "tanh", seed=0)
    model = copy.deepcopy(Custom(forward, b=Value(0.5), table=table, net=net, one=one))
    y = model([0.7])
    for name, weight in model.named_parameters() + model.net.named_parameters():
        solution = explain(y, name)
        assert solution.paths[0].nodes[-1] is weight
        assert solution.value == gradients(y, weight)
    assert "∂y/∂table.a.b.0" in str(explain(y, "table.a.b.0"))
    assert draw(y, wrt="net.layers.0.neurons.1.w.0").svg == draw(y, "net.layer0.neuron1.w0").svg
    twin = copy.deepcopy(model)
    with pytest.raises(ValueError, match="2 nodes"):
        explain(y + twin([0.7]), "b")


def test_a_networks_names_outlive_it():
    loss = mazur_loss()[1]
    gc.collect()
    assert explain(loss, "layers.1.neurons.0.w.0").value == approx(0.082167041)
