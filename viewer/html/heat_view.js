// A heat map as in FlameScope: a column for each second, cut into rows, so that what recurs stands out.

import { activity, rangeState, totals } from "./activity.js";
import { amount, freshContext, make, onDrag, showTip, themed } from "./dom.js";

const CELLS = 50;
const CELL_TIME = 1e6 / CELLS;
const GUTTER = 60;
const HEAD = 22;
const WIDEST_MAP = 15000;

/** @param {import("./model.js").App} app */
export function heatView({ model, set }) {
  const canvas = make("canvas", { id: "heat", "aria-label": "Heat map. Drag to select a range." });
  const element = make("div", { class: "scroll" }, canvas);
  const seconds = Math.max(Math.ceil(model.profile.duration / 1e6), 1);
  const size = { width: 1, height: 1 };
  const values = () =>
    model.remember("heat", model.sampleInputs, () => {
      const sums = activity(model, model.threads, { from: 0, to: seconds * 1e6 }, seconds * CELLS);
      return totals(sums);
    });

  /** @param {import("./dom.js").Point} point */
  function cellAt({ offsetX, offsetY }) {
    /** @type {(value: number, count: number) => number} */
    const within = (value, count) => Math.min(Math.max(Math.floor(value), 0), count - 1);
    return (
      within((offsetX - GUTTER) / size.width, seconds) * CELLS +
      within((offsetY - HEAD) / size.height, CELLS)
    );
  }

  /** @param {import("./dom.js").Point[]} ends */
  function between(...ends) {
    const cells = ends.map(cellAt);
    return { from: Math.min(...cells) * CELL_TIME, to: (Math.max(...cells) + 1) * CELL_TIME };
  }

  /** @param {import("./activity.js").Span} range */
  function draw({ from, to }) {
    size.width = Math.min(
      Math.max((element.clientWidth - GUTTER - 12) / seconds, 3),
      90,
      WIDEST_MAP / seconds,
    );
    size.height = Math.max((element.clientHeight - HEAD - 20) / CELLS, 4);
    canvas.style.width = `${GUTTER + size.width * seconds}px`;
    const context = freshContext(canvas, GUTTER + size.width * seconds, HEAD + size.height * CELLS);
    const peak = values().reduce((most, value) => Math.max(most, value), 0);
    const isDark = document.documentElement.dataset.theme === "dark";
    const [gap, empty] = [size.width > 6 ? 1 : 0, themed("panel")];
    values().forEach((value, cell) => {
      const heat = value / peak;
      const isChosen = (cell + 1) * CELL_TIME > from && cell * CELL_TIME < to;
      const [hue, lightness] = isDark
        ? [10 + 32 * heat, 18 + 48 * heat]
        : [42 - 32 * heat, 88 - 48 * heat];
      context.fillStyle = value ? `hsl(${hue} ${isChosen ? 90 : 0}% ${lightness}%)` : empty;
      context.globalAlpha = isChosen ? 1 : 0.45;
      context.fillRect(
        GUTTER + Math.floor(cell / CELLS) * size.width,
        HEAD + (cell % CELLS) * size.height,
        size.width - gap,
        size.height - gap,
      );
    });
    context.globalAlpha = 1;
    context.fillStyle = themed("faint");
    for (let second = 0; second < seconds; second += Math.ceil(50 / size.width))
      context.fillText(`${second} s`, GUTTER + second * size.width, HEAD / 2);
    for (let row = 0; row < CELLS; row += 5)
      context.fillText(`${(row * CELL_TIME) / 1e3} ms`, 12, HEAD + (row + 0.5) * size.height);
  }

  canvas.onmousemove = (event) =>
    showTip(event, [
      amount(values()[cellAt(event)], model.event.unit),
      `at ${((cellAt(event) * CELL_TIME) / 1e6).toFixed(2)} s`,
    ]);
  canvas.onmouseleave = () => showTip();
  onDrag(
    canvas,
    (first, last) => draw(between(first, last)),
    (first, last) => set(rangeState(between(first, last).from, between(first, last).to)),
  );
  return {
    hint: "Time runs down each column, then to the right · Drag to select a range for every view",
    element,
    update: () => draw(model.range),
  };
}
