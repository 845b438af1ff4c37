"""Make 30 different exam papers on backpropagation, with their keys, and then score some answers.

It writes papers.pdf and keys.pdf, with an A4 page for each student.
"""

import random
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

import nn
from autograd_core import mark

STUDENTS, A4 = 30, (2339, 1654)  # in pixels, at 200 to the inch
LOSS = nn.half_squared_error
TASK = "Work forwards to the loss E, and then backwards to every gradient. No calculator is needed."
ASKED = ["ŷ.in", "h₁.in", "h₂.in", "w₁⁽²⁾", "w₂⁽²⁾", "w₁₁⁽¹⁾", "w₁₂⁽¹⁾", "w₂₁⁽¹⁾", "w₂₂⁽¹⁾"]


def question(paper):
    """A network, a sample and its target. The paper's number is the seed, so nothing is stored."""
    chance = random.Random(paper)
    while True:
        model = nn.MLP(2, [2, 1], "relu")
        model.load_vector(chance.choices([-3, -2, -1, 0.5, 1, 2, 3], k=9))
        x, target = chance.sample([-2, -1, 2, 3], 2), chance.randint(-5, 5)
        miss = model(x).data - target
        LOSS(model(x), target).backward()
        sizes = [abs(w.grad) for w in model.parameters()]
        # A dead neuron, or a lucky hit, would make gradients 0 and the paper easier than the rest.
        if miss.is_integer() and 2 <= abs(miss) <= 4 and min(sizes) > 0 and max(sizes) <= 24:
            return model, x, target


def page(picture, heading):
    with tempfile.TemporaryDirectory() as folder:
        picture.graph.attr(bgcolor="white")
        picture.save(file := Path(folder, "picture.png"))
        with Image.open(file) as image:
            scaled = image.resize((2140, image.height * 2140 // image.width))
    sheet = Image.new("RGB", A4, "white")
    sheet.paste(scaled, (100, 300))
    pen = ImageDraw.Draw(sheet)
    pen.text((120, 110), heading, "black", font_size=52)
    pen.text((120, 195), TASK, "black", font_size=36)
    return sheet


questions = {paper: question(paper) for paper in range(1, STUDENTS + 1)}
for file, blank, heading in [
    ("papers.pdf", ("data", "grad"), "Backpropagation, paper {}            Name: " + "_" * 36),
    ("keys.pdf", (), "Key to paper {}"),
]:
    for paper, given in questions.items():
        sheet = page(nn.draw(*given, LOSS, blank=blank), heading.format(paper))
        sheet.save(file, append=paper > 1, resolution=200, quality=90)

# What one student wrote on paper 1, typed in. They slipped in a sum, and left the last box empty.
VALUES = {"h1.out": "5", "h2.out": "3", "ŷ.out": "-5"}
GRADIENTS = dict(zip(ASKED, ["-4", "8", "-8", "-20", "-12", "-8", "16", "8", ""], strict=True))

model, x, target = questions[1]
marks = mark(LOSS(model(x), target), GRADIENTS, values=VALUES, required=ASKED)
print(marks, f"Score: {marks.score:.0%}", sep="\n")

np.testing.assert_equal(len({(*m.to_vector(), *x) for m, x, _ in questions.values()}), STUDENTS)
np.testing.assert_equal((marks.first_wrong, marks.score), ("h₁.out", 10 / 12))
