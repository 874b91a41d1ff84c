// The strip above every view: activity or the heap over the whole recording, and the selected range.

import {
  ALL_TIME,
  activity,
  drawActivity,
  drawAxis,
  drawSelection,
  peakOf,
  rangeState,
} from "./activity.js";
import { byId, freshContext, onDrag } from "./dom.js";
import { drawHeap } from "./heap.js";

const STRIP_HEIGHT = 46;
const HEAP_HEIGHT = 90;

/** @param {import("./model.js").App} app for which it returns what brings the strip up to date */
export function overview({ model, set }) {
  const canvas = /** @type {HTMLCanvasElement} */ (byId("overview"));
  const [from, to] = ["from", "to"].map((id) => /** @type {HTMLInputElement} */ (byId(id)));
  const whole = { from: 0, to: model.profile.duration };
  const timeAt = (/** @type {import("./dom.js").Point} */ { offsetX }) =>
    Math.min(offsetX / canvas.clientWidth, 1) * whole.to;
  const showsHeap = () =>
    model.profile.heap.length > 0 && model.event.isOfHeap && !model.event.name.startsWith("mmap");
  // A range of the heap asks what stayed, unless the reader has chosen an event.
  const eventForRange = () =>
    showsHeap() && !model.state.event && model.profile.events.some(({ name }) => name === "live")
      ? { event: "live" }
      : {};

  /** @type {(a: number, b: number) => void} */
  const draw = (a, b) => {
    const width = canvas.clientWidth;
    const height = showsHeap() ? HEAP_HEIGHT : STRIP_HEIGHT;
    const context = freshContext(canvas, width, height);
    const count = Math.ceil(Math.min(width / 3, model.event.samples.time.length / 16 + 20));
    const sums = model.remember("overview", [model.sampleInputs, count], () =>
      activity(model, model.chosen, model.threads, whole, count),
    );
    const area = new DOMRect(0, 15, width, height - 15);
    if (showsHeap()) drawHeap(context, model, area);
    else drawActivity(context, model.profile.palette, sums, peakOf(sums), area);
    drawAxis(context, whole, 0, width);
    if (a || b < Infinity)
      drawSelection(context, (a / whole.to) * width, Math.min(b / whole.to, 1) * width, 0);
  };

  onDrag(
    canvas,
    (first, last) => draw(timeAt(first), timeAt(last)),
    (first, last, isClick) =>
      set(isClick ? ALL_TIME : { ...rangeState(timeAt(first), timeAt(last)), ...eventForRange() }),
  );
  from.onchange = to.onchange = () => set({ from: from.value, to: to.value });
  byId("all-time").onclick = () => set(ALL_TIME);
  from.placeholder = "0";
  to.placeholder = (whole.to / 1e6).toFixed(2);
  return () => {
    from.value = model.state.from;
    to.value = model.state.to;
    to.setAttribute("aria-invalid", `${model.range.to <= model.range.from}`);
    draw(model.range.from, model.range.to);
  };
}
