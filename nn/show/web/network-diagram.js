// The network as tiles and lines on a canvas, with a button over each unit.

import { Chart } from "../../../autograd_core/show/pages/web/chart.js";
import { clamp, element } from "../../../autograd_core/show/pages/web/page.js";
import { model } from "./model.js";
import { tilePainter } from "./network-tiles.js";
import { largestFinite, networkColumns, networkView, numberWithin, showNumber, signName } from "./network-view.js";

// In pixels. A card's words go above and below its tile, or beside it to fit more rows.
const CARD = { heading: 34, words: 58, leastColumn: 84, besideFrom: 125, row: 30, stackedRow: 56 };

function distanceToLine(x, y, { from: [x0, y0], to: [x1, y1] }) {
  const [dx, dy] = [x1 - x0, y1 - y0];
  const t = clamp(((x - x0) * dx + (y - y0) * dy) / (dx * dx + dy * dy), 0, 1);
  return Math.hypot(x0 + t * dx - x, y0 + t * dy - y);
}

/** `onView` is called when the user chooses something, or other units come into view. */
export class NetworkDiagram {
  cards = [];
  lines = [];
  #layoutKey; #onView;
  #canvas = element("canvas");
  #overlay = element("div");
  root = element("div", this.#canvas, this.#overlay);

  constructor(onView) {
    this.#onView = onView;
    this.root.className = "net-diagram";
    this.root.style.setProperty("--rows", Math.max(...networkColumns.map((units) => units.length)));
    this.chart = new Chart(this.#canvas, (chart) => this.#paint(chart));
    new ResizeObserver(() => onView()).observe(this.root);
    this.#canvas.onclick = (event) => {
      const line = this.#lineNear(event);
      if (!line) return;
      networkView.choose(line.neuron, line.j);
      onView();
    };
    this.#canvas.onpointermove = (event) => {
      const line = this.#lineNear(event);
      this.#canvas.style.cursor = line ? "pointer" : "";
      this.#canvas.title = line ? line.neuron.names[line.j] : "";
    };
  }

  #lineNear({ offsetX, offsetY }) {
    const distances = this.lines.map((line) => distanceToLine(offsetX, offsetY, line));
    const least = Math.min(...distances);
    return least < 16 ? this.lines[distances.indexOf(least)] : undefined;
  }

  #layOut() {
    const { clientWidth: width, clientHeight: height } = this.root, room = height - CARD.heading;
    networkView.mostColumns = Math.max(2, Math.floor(width / CARD.leastColumn));
    const shown = networkView.columns(), share = width / shown.length;
    const isCrowded = shown.some((c) => networkColumns[c].length * CARD.stackedRow > room);
    const isBeside = isCrowded && share >= CARD.besideFrom;
    networkView.mostRows = Math.max(2, Math.floor(room / (isBeside ? CARD.row : CARD.stackedRow)));
    const key = String([width, height, shown, networkView.firstRows]);
    if (key === this.#layoutKey) return;
    this.#layoutKey = key;

    const focused = document.activeElement.id, words = isBeside ? CARD.words : 0;
    const sides = shown.map((c) => {
      const pitch = room / networkView.units(c).length;
      return Math.floor(Math.min(84, pitch - (isBeside ? 2 : 33), (share - words) * 0.55));
    });
    const widths = sides.map((side) => Math.max(side + words, CARD.words));
    const gap = Math.min(260, (width - 8 - widths.reduce((a, b) => a + b)) / (shown.length - 1));
    let left = (width - widths.reduce((a, b) => a + b + gap)) / 2;
    this.root.classList.toggle("stacked", !isBeside);
    this.#overlay.replaceChildren();
    [this.cards, this.lines] = [[], []];
    shown.forEach((c, k) => {
      const units = networkView.units(c), side = sides[k];
      const sources = this.cards.filter((card) => card.unit.c === c - 1);
      const tileLeft = Math.round(isBeside ? left : left + (widths[k] - side) / 2);
      this.#addHeading(c, clamp(left + widths[k] / 2, 42, width - 42));
      units.forEach((unit, row) => {
        const y = Math.round(CARD.heading + ((row + 0.5) * room) / units.length);
        for (const { unit: { i: j }, exit: from } of sources) {
          this.lines.push({ neuron: unit, j, from, to: [tileLeft, y] });
        }
        const card = { unit, side, left: tileLeft, top: y - side / 2 };
        this.#addCard({ ...card, exit: [tileLeft + side + words, y] }, left, y, widths[k]);
      });
      left += widths[k] + gap;
    });
    if (focused.startsWith("net-")) document.getElementById(focused)?.focus();
  }

  #addHeading(c, middle) {
    const all = networkColumns[c], units = networkView.units(c), isCut = units.length < all.length;
    const kinds = new Set(all.map((unit) => unit.activation));
    const title = !c ? "inputs" : c < networkColumns.length - 1 ? `layer ${c}` : "output";
    const kind = !c ? "" : kinds.size > 1 ? "mixed" : all[0].activation;
    const below = isCut ? `${units[0].i + 1}–${units.at(-1).i + 1} of ${all.length} ▾` : kind;
    const heading = element(isCut ? "button" : "div", element("b", title), element("span", below));
    Object.assign(heading, { className: "net-heading", id: `net-heading-${c}` });
    heading.style.left = `${middle}px`;
    if (isCut) {
      heading.title = "Show the next ones";
      heading.onclick = () => {
        networkView.turn(c);
        if (networkView.neuron.c === c) networkView.choose(networkView.units(c)[0]);
        if (networkView.neuron.c === c + 1) networkView.choose(networkView.neuron);
        this.#onView();
      };
    }
    this.#overlay.append(heading);
  }

  #addCard(card, left, middle, width) {
    const { unit, side } = card, reading = element("span");
    const button = element(unit.c ? "button" : "div", element("b", unit.name), reading);
    Object.assign(button, { className: "net-unit", id: `net-unit-${unit.c}-${unit.i}` });
    button.title = unit.name;
    // With few inputs, a column's long name has room for more lines above its tile.
    button.classList.toggle("roomy", !unit.c && 3 * networkView.units(0).length <= networkView.mostRows);
    button.style.cssText = `left:${left}px;top:${middle}px;width:${width}px;--side:${side}px`;
    if (unit.c) {
      button.onclick = () => {
        networkView.choose(unit);
        this.#onView();
      };
    }
    this.#overlay.append(button);
    this.cards.push({ ...card, button, reading });
  }

  #paint(chart) {
    if (!networkView.pass) return;
    this.#layOut();
    const { pen } = chart, { showsGradients, pass } = networkView;
    const numbers = showsGradients ? pass.weightGradients : model.weights;
    const numberOf = ({ neuron, j }) => numbers[neuron.places[j]];
    const largest = largestFinite(this.lines.map(numberOf));
    const stroke = ({ from, to }, strokeStyle, lineWidth) => {
      pen.beginPath();
      pen.moveTo(...from);
      pen.lineTo(...to);
      Object.assign(pen, { strokeStyle, lineWidth }).stroke();
    };
    const widest = this.lines.length > 30 ? 3 : 5;
    const paintLine = (line) => {
      const x = numberOf(line); // The root keeps small numbers visible, as in picture.py.
      const size = Number.isFinite(x) ? Math.sqrt(Math.abs(x) / largest) || 0 : 0.6;
      stroke(line, chart.css(signName(x), 0.2 + 0.75 * size), 0.6 + widest * size ** 2);
    };
    this.lines.forEach(paintLine);
    const chosen = this.lines.find((x) => x.neuron === networkView.neuron && x.j === networkView.weight);
    if (chosen) {
      stroke(chosen, chart.css("highlight"), widest + 7);
      stroke(chosen, chart.css("paper"), widest + 2);
      paintLine(chosen);
    }

    const paintTile = tilePainter(chart);
    for (const { unit, left, top, side, button, reading } of this.cards) {
      paintTile(unit, left, top, side);
      const isError = showsGradients && unit.c > 0;
      const x = isError ? networkView.error(unit) : networkView.out(unit);
      showNumber(reading, numberWithin(x, 8, 2), x, isError);
      if (unit.c) button.setAttribute("aria-pressed", unit === networkView.neuron);
    }
  }
}
