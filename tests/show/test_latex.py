"""The forms here are those that `.ci/latex` renders with KaTeX and MathJax."""

import pytest

import autograd_core as ag
import nn
from autograd_core import Value, explain

FORMS = {
    "x": "x",
    "learning rate": r"\text{learning rate}",
    "w#1": r"{\text{w}\#\text{1}}",
    "{}$&%_": r"{\{\}\$\&\%\_}",
    "a^b~": r"{\text{a}\hat{\phantom{x}}\text{b}{\sim}}",
    "<a|b>": r"{{<}\text{a}\vert\text{b}{>}}",
    "\\alpha": r"{\backslash\text{alpha}}",
    '!`"': r'{\text{!}\grave{\phantom{x}}\texttt{"}}',
    "a---b": r"{\text{a-}\text{-}\text{-b}}",
    "f''": r"{\text{f'}\text{'}}",
    "a \nb": r"{\text{a }\text{ b}}",
    "a\tb": r"{\text{a}\backslash\text{tb}}",
    "权重 α 🙂": r"\text{权重 α 🙂}",
    "∑ℒ": "{{∑}{ℒ}}",
    "x\u0302": "\\text{x\u0302}",
    "\u0302x\u0332\ue000": r"\text{[U+0302]x[U+0332][U+E000]}",
}


@pytest.mark.parametrize(("name", "form"), FORMS.items())
def test_labels_and_names_of_primitives_take_the_forms_that_render(name, form):
    x = Value(0.5, name)
    for by in ("paths", "nodes"):
        assert rf"{{\partial {form}}}" in explain(x.sin(), x, by=by).latex
    twice = ag.primitive(lambda x: 2 * x, lambda x, out: 2.0, name=name)
    t = Value(0.5, "t")
    assert rf"{form}\left(t\right)" in explain(twice(t), t).latex


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("{0}^3", r"{\left({t}^{2}\right)}^3"),
        ("2^{0}", "2^{{t}^{2}}"),
        (r"\cos{0}", r"\cos{{t}^{2}}"),
        ("J_0({0})", "J_0({t}^{2})"),
    ],
)
def test_an_operand_stays_whole_in_a_users_template(template, expected):
    f = ag.primitive(lambda x: 2 * x, lambda x, out: 2.0, latex=template)
    t = Value(0.5, "t")
    y = f(t**2) * t
    z = y + 1
    y.label = "u"
    assert expected in explain(z, t).latex


def test_the_true_class_of_many_is_a_subscript():
    logits = [Value(k / 10, f"z{k}") for k in range(12)]
    assert "y_{7} = 1" in explain(nn.cross_entropy(logits, 7), logits[0]).latex
