// A heat map as in FlameScope: a column for each second, cut into rows, so that what recurs stands out.

import { activity, rangeState, totals } from "./activity.js";
import { clamped, freshContext, make, onDrag, showDetails, showTip, themed } from "./dom.js";
import { saveButton } from "./svg.js";
import { amount } from "./units.js";

/** @typedef {{second: number, row: number}} Cell */

const CELLS = 50;
const CELL_TIME = 1e6 / CELLS;
const LEVELS = 32;
const GUTTER = 60;
const HEAD = 22;
const WIDEST_MAP = 15000;

/**
 * Across several seconds it is the same rows of each, unless all the time between is wanted.
 * @type {(a: Cell, b: Cell, wantsAll: boolean) => {from: string, to: string, band: string}}
 */
const cellsBetween = (a, b, wantsAll) => {
  const [top, bottom] = [Math.min(a.row, b.row), Math.max(a.row, b.row) + 1];
  const [first, last] = [Math.min(a.second, b.second), Math.max(a.second, b.second)];
  const times = [a, b].map(({ second, row }) => second * 1e6 + row * CELL_TIME);
  if (wantsAll || first === last)
    return rangeState(Math.min(...times), Math.max(...times) + CELL_TIME);
  const band =
    bottom - top < CELLS ? `${(top * CELL_TIME) / 1e3}-${(bottom * CELL_TIME) / 1e3}` : "";
  return { ...rangeState(first * 1e6, (last + 1) * 1e6), band };
};

class HeatMap {
  /** @param {import("./model.js").App} app */
  constructor({ model, set }) {
    this.model = model;
    this.set = set;
    const label = { role: "application", "aria-label": "Heat map", "aria-describedby": "hint" };
    this.canvas = make("canvas", { id: "heat", tabindex: 0, "data-key": "heat", ...label });
    this.element = make("div", { class: "scroll" }, this.canvas);
    this.seconds = Math.max(Math.ceil(model.profile.duration / 1e6), 1);
    this.cell = { width: 1, height: 1 };
    /** Where the keys have come to, and where they were when Shift went down. @type {Cell[]} */
    this.cursor = [];
    let wantsAll = false;
    this.canvas.addEventListener("pointerdown", ({ shiftKey }) => (wantsAll = shiftKey));
    this.canvas.onmousemove = (event) => showTip(event, this.describe(this.cellAt(event)));
    this.canvas.onmouseleave = () => showTip();
    this.canvas.onkeydown = (event) => this.press(event);
    onDrag(
      this.canvas,
      (first, last) => this.show(cellsBetween(this.cellAt(first), this.cellAt(last), wantsAll)),
      (first, last) => set(cellsBetween(this.cellAt(first), this.cellAt(last), wantsAll)),
    );
  }

  get values() {
    const { model, seconds } = this;
    return model.remember("heat", model.sampleInputs, () =>
      totals(
        activity(
          model,
          model.chosen,
          model.threads,
          { from: 0, to: seconds * 1e6 },
          seconds * CELLS,
        ),
      ),
    );
  }

  get size() {
    return {
      width: GUTTER + this.cell.width * this.seconds,
      height: HEAD + this.cell.height * CELLS,
    };
  }

  /** @param {import("./dom.js").Point} point */
  cellAt({ offsetX, offsetY }) {
    return {
      second: clamped(Math.floor((offsetX - GUTTER) / this.cell.width), 0, this.seconds - 1),
      row: clamped(Math.floor((offsetY - HEAD) / this.cell.height), 0, CELLS - 1),
    };
  }

  /** @param {Cell} cell */
  describe({ second, row }) {
    const [from, to] = [row, row + 1].map((edge) => (second + edge / CELLS).toFixed(2));
    return [
      amount(this.values[second * CELLS + row], this.model.event),
      `from ${from} s to ${to} s into the recording`,
    ];
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const [right, down] =
      { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key] ??
      [];
    const [at = { second: -right, row: -down }, anchor = at] = this.cursor;
    if (event.altKey || (right === undefined && (event.key !== "Enter" || !this.cursor.length)))
      return;
    event.preventDefault();
    if (right === undefined) return this.set(cellsBetween(at, anchor, false));
    const next = {
      second: clamped(at.second + right, 0, this.seconds - 1),
      row: clamped(at.row + down, 0, CELLS - 1),
    };
    this.cursor = [next, event.shiftKey && this.cursor.length ? anchor : next];
    this.show(cellsBetween(next, this.cursor[1], false));
    showDetails(this.describe(next));
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {{from: string, to: string, band: string}} chosen
   */
  draw(context, chosen) {
    const { values, cell } = this;
    const [from, to] = [Number(chosen.from) * 1e6, Number(chosen.to || Infinity) * 1e6];
    const [top, bottom = 1e6] = chosen.band.split("-").map((text) => Number(text) * 1e3);
    const peak = values.reduce((most, value) => Math.max(most, value), 0);
    const isDark = document.documentElement.dataset.theme === "dark";
    const [gap, empty] = [cell.width > 6 ? 1 : 0, themed("panel")];
    // Cells of one colour are drawn together. The odd lists have the chosen ones.
    const lists = Array.from({ length: 2 * (LEVELS + 1) }, () => /** @type {number[]} */ ([]));
    values.forEach((value, index) => {
      const middle = (index + 0.5) * CELL_TIME;
      const isChosen =
        Math.abs(clamped(middle, from, to) - middle) < CELL_TIME / 2 - 1 &&
        middle % 1e6 > top &&
        middle % 1e6 < bottom;
      lists[2 * Math.ceil(LEVELS * (value / (peak || 1))) + Number(isChosen)].push(index);
    });
    lists.forEach((list, code) => {
      const [heat, isChosen] = [(code >> 1) / LEVELS, code & 1];
      const [hue, lightness] = isDark
        ? [10 + 32 * heat, 18 + 48 * heat]
        : [42 - 32 * heat, 88 - 48 * heat];
      context.fillStyle = heat ? `hsl(${hue}, ${isChosen ? 90 : 0}%, ${lightness}%)` : empty;
      context.globalAlpha = isChosen ? 1 : 0.45;
      for (const index of list)
        context.fillRect(
          GUTTER + Math.floor(index / CELLS) * cell.width,
          HEAD + (index % CELLS) * cell.height,
          cell.width - gap,
          cell.height - gap,
        );
    });
    context.globalAlpha = 1;
    context.fillStyle = themed("faint");
    for (let second = 0; second < this.seconds; second += Math.ceil(50 / cell.width))
      context.fillText(`${second} s`, GUTTER + second * cell.width, HEAD / 2);
    for (let row = 0; row < CELLS; row += 5)
      context.fillText(`${(row * CELL_TIME) / 1e3} ms`, 12, HEAD + (row + 0.5) * cell.height);
  }

  /** @param {{from: string, to: string, band: string}} chosen */
  show(chosen) {
    const { element, seconds } = this;
    this.cell = {
      width: Math.min(
        Math.max((element.clientWidth - GUTTER - 12) / seconds, 3),
        90,
        WIDEST_MAP / seconds,
      ),
      height: Math.max((element.clientHeight - HEAD - 20) / CELLS, 4),
    };
    this.canvas.style.width = `${this.size.width}px`;
    this.draw(freshContext(this.canvas, this.size.width, this.size.height), chosen);
  }
}

/** @param {import("./model.js").App} app */
export function heatView(app) {
  const map = new HeatMap(app);
  const { state } = app.model;
  const legend = make(
    "span",
    { class: "faint gap" },
    "Time runs down each column, and then to the right.",
  );
  const save = saveButton(
    () => map.size,
    (context) => map.draw(context, state),
  );
  return {
    hint: "Drag across seconds for the same rows of each; with Shift, for all the time between · Keys: arrows, Shift, Enter",
    element: make(
      "div",
      { class: "column" },
      make("div", { class: "tools" }, legend, save),
      map.element,
    ),
    update: () => map.show(state),
  };
}
