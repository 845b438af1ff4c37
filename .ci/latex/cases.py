"""Prints, as JSON, the LaTeX to render: its source, and any text that it must show."""

import json
import math
import re
import string
from pathlib import Path

import autograd_core as ag
import nn
from autograd_core import Value, explain
from autograd_core.rule import Primitive
from autograd_core.show.latex import in_latex

LABELS = [
    *[form.replace("X", c) for c in string.punctuation for form in ("X", "aXb", "XXX", "X a X")],
    *[string.punctuation, "w#1", r"\alpha", r"\(x\)", "$x_1$", "a&amp;b", "<b>", "!`", "?`", ""],
    *[
        " a   b ",
        "权重",
        "вес",
        "שלום",
        "وزن",
        "भार",
        "α₁′",
        "x²",
        "é ŷ",
        "x̂ θ̄",
        "🙂",
        "👩‍🔬",
        "∑ℒ≠",
    ],
]
SPELLED_OUT = {"a\nb": "a b", "a\tb": r"a\tb", "\u0302x\u0332\ue000": "[U+0302]x[U+0332][U+E000]"}
MATHEMATICS = re.compile(r"\$\$(.+?)\$\$|(?<!\\)\$(.+?)\$|(\\begin\{(.+?)\}.+?\\end\{\4\})", re.S)


def graphs():
    for label in [string.punctuation, "a--b  权 🙂\n"]:
        x = Value(0.5, label)
        yield ag.primitive(math.sin, lambda x, out: math.cos(x), name=label)(x) * x, x
    x = Value(0.5, "w")
    yield x * Value(2.0, "w") + Value(1e-9, "w"), x
    yield Value(math.inf) * Value(math.nan), x
    for rule in vars(ag.ops).values():
        if isinstance(rule, Primitive) and rule.latex:
            yield rule(x**2) * x, x
    cube = ag.primitive(lambda x: x**3, lambda x, out: 3 * x**2, latex="{0}^3")
    product = cube(cube(x**2)) * x
    product.label = "u"
    yield product + 1, x
    yield nn.cross_entropy([x * k for k in range(12)], 7), x
    yield nn.cross_entropy([x, x.tanh()], [0.3, 0.7]), x
    yield nn.softmax([x, x.tanh()])[0], x
    # Both renderers limit the expansion of macros, which only a long solution reaches.
    layer = [Value(0.1 * k, f"{k}^ ~`\\  #") for k in range(6)]
    x = layer[0]
    for _ in range(2):
        layer = [ag.dot(layer, [0.1 * (k - j) + 0.05 for j in range(6)]).tanh() for k in range(6)]
    yield sum(layer), x


def notebook_texts(path):
    for cell in json.loads(path.read_text("utf-8"))["cells"]:
        if cell["cell_type"] == "markdown":
            yield re.sub("(`+).+?\\1", "", "".join(cell["source"]), flags=re.S)
        for output in cell.get("outputs", []):
            for kind in ("text/latex", "text/markdown"):
                yield "".join(output.get("data", {}).get(kind, ""))


def cases():
    for label, shown in ({label: label for label in LABELS} | SPELLED_OUT).items():
        yield {"source": f"the label {label!r}", "latex": in_latex(label), "shown": shown}
    for index, (y, x) in enumerate(graphs()):
        for by in ("paths", "nodes"):
            yield {"source": f"graph {index} by {by}", "latex": explain(y, x, by=by).latex}
    for path in sorted(Path("notebooks").glob("*.ipynb")):
        for text in notebook_texts(path):
            for match in MATHEMATICS.finditer(text):
                yield {"source": path.name, "latex": match[1] or match[2] or match[3]}


print(json.dumps(list(cases())))
