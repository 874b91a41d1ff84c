// A track for each thread, over the selected range: its states, and its markers.

import { activity, drawActivity, drawAxis, drawSelection, peakOf, rangeState } from "./activity.js";
import { Stage, duration, make, onDrag, showTip, swatch, themed } from "./dom.js";
import { STATE_KINDS, colourOf } from "./palette.js";
import { STATE_NAMES } from "./profile.js";

/** @typedef {import("./dom.js").Point} Point */

const TRACK = 34;
const LABELS = 230;
const AXIS = 18;
const MARKER_LANE = 10;
const FRAMES_IN_TIP = 14;

class Timeline {
  /** @param {import("./model.js").App} app */
  constructor({ model, set }) {
    this.model = model;
    this.stage = new Stage("Timeline");
    /** @type {number[]} */
    this.threads = [];
    /** @type {import("./profile.js").Profile["markers"][]} */
    this.markers = model.profile.threads.map(() => []);
    for (const marker of model.profile.markers) this.markers[marker.thread]?.push(marker);
    const { canvas, element } = this.stage;
    element.onscroll = () => this.draw();
    canvas.onmousemove = (event) => showTip(event, event.buttons ? [] : this.describe(event));
    canvas.onmouseleave = () => showTip();
    onDrag(
      canvas,
      (first, last) =>
        drawSelection(
          this.draw(),
          Math.max(first.offsetX, LABELS),
          Math.max(last.offsetX, LABELS),
          LABELS,
        ),
      (first, last, isClick) => {
        const thread = this.threadAt(first);
        const marker = this.markerAt(first);
        if (!isClick) set(rangeState(this.timeAt(first), this.timeAt(last)));
        else if (marker?.span) set(rangeState(marker.time, marker.time + marker.span));
        else if (first.offsetX < LABELS && thread >= 0)
          set({ thread: model.state.thread === `#${thread}` ? "" : `#${thread}` });
        else this.draw();
      },
    );
  }

  get span() {
    const { from, to } = this.model.range;
    return { from, to: Math.max(Math.min(to, this.model.profile.duration), from + 1) };
  }

  get width() {
    return this.stage.element.clientWidth - LABELS - 12;
  }

  get pixel() {
    return (this.span.to - this.span.from) / this.width;
  }

  /** @param {Point} point */
  timeAt({ offsetX }) {
    return this.span.from + this.pixel * Math.min(Math.max(offsetX - LABELS, 0), this.width);
  }

  /** @param {Point} point at which there may be none, and then it is -1 */
  threadAt({ offsetY }) {
    return offsetY < AXIS
      ? -1
      : (this.threads[Math.floor((offsetY - AXIS + this.stage.element.scrollTop) / TRACK)] ?? -1);
  }

  /** @param {Point} point at which the shortest counts, where they overlap */
  markerAt(point) {
    const [time, slack] = [this.timeAt(point), 2 * this.pixel];
    if (
      point.offsetX < LABELS ||
      (point.offsetY - AXIS + this.stage.element.scrollTop) % TRACK > MARKER_LANE
    )
      return undefined;
    const near = this.markers[this.threadAt(point)]?.filter(
      (marker) => time > marker.time - slack && time < marker.time + marker.span + slack,
    );
    return near?.sort((a, b) => a.span - b.span)[0];
  }

  /** @param {Point} point */
  describe(point) {
    const { model } = this;
    const { frames, threads, labels } = model.profile;
    const { samples, stacks, ends } = model.event;
    const { chooser: isChosen, shown } = model;
    const [thread, marker, time] = [this.threadAt(point), this.markerAt(point), this.timeAt(point)];
    if (thread < 0) return [];
    if (marker)
      return [marker.name, `${duration(marker.span)}, at ${duration(marker.time)}`, marker.text];
    if (point.offsetX < LABELS)
      return [
        threads[thread].name,
        `thread ${threads[thread].tid} of process ${threads[thread].pid}`,
      ];
    let [nearest, distance] = [-1, 4 * this.pixel];
    for (let i = ends[thread - 1] ?? 0; i < ends[thread]; i++) {
      const own = Math.max(samples.time[i] - time, time - samples.time[i] - samples.span[i]);
      if (own < distance && isChosen(i)) [nearest, distance] = [i, own];
    }
    if (nearest < 0) return [];
    const lines = [
      `${STATE_NAMES[samples.state[nearest]]} at ${duration(time)}`,
      ...labels[samples.labels?.[nearest] ?? 0],
    ];
    for (
      let stack = samples.stack[nearest];
      stack && lines.length <= FRAMES_IN_TIP;
      stack = stacks.caller[stack]
    ) {
      const func = frames.func[stacks.frame[stack]];
      if (shown[stacks.frame[stack]] && model.functions[func].kind !== "kernel")
        lines.push(model.functions[func].name);
    }
    return lines;
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {number} thread
   * @param {number} y
   */
  drawTrack(context, thread, y) {
    const { model, span, width, pixel } = this;
    const rate = model.event.unit === "samples" && model.event.summary?.frequency_hz;
    const ticks = ((span.to - span.from) / 1e6) * (rate || 1000);
    const count = Math.ceil(Math.min(width / 2, ticks / 4));
    const sums = activity(model, [thread], span, count);
    drawActivity(
      context,
      model.profile.palette,
      sums,
      rate ? ticks / count : peakOf(sums),
      new DOMRect(LABELS, y + MARKER_LANE, width, TRACK - MARKER_LANE - 2),
    );
    for (const marker of this.markers[thread]) {
      const start = Math.max((marker.time - span.from) / pixel, 0);
      const end = Math.min((marker.time + marker.span - span.from) / pixel, width);
      context.fillStyle = colourOf(model.profile.palette, { kind: "marker", shade: marker.shade });
      if (end >= start)
        context.fillRect(LABELS + start, y + 2, Math.max(end - start, 2), MARKER_LANE - 3);
    }
    context.fillStyle = themed("line");
    context.fillRect(0, y + TRACK - 1, LABELS + width, 1);
    context.fillStyle = themed("ink");
    const { name } = model.functions[model.firstThread + thread];
    context.fillText(
      name.length > 36 ? `${name.slice(0, 35)}…` : name,
      12,
      y + TRACK / 2,
      LABELS - 20,
    );
  }

  draw() {
    const context = this.stage.clear();
    const { scrollTop, clientHeight } = this.stage.element;
    const first = Math.floor(scrollTop / TRACK);
    this.threads
      .slice(first, first + clientHeight / TRACK + 2)
      .forEach((thread, index) =>
        this.drawTrack(context, thread, AXIS + (first + index) * TRACK - scrollTop),
      );
    context.clearRect(0, 0, LABELS + this.width, AXIS);
    drawAxis(context, this.span, LABELS, this.width);
    return context;
  }

  /** The busiest come first, and those that only wait come last. */
  update() {
    const { model } = this;
    const costs = this.markers.map((markers) => (markers.length ? 1e-9 : 0));
    for (const thread of model.threads)
      model.eachSample(
        thread,
        (_stack, value, state) => (costs[thread] += state ? value * 1e-6 : value),
      );
    this.threads = model.threads
      .filter((thread) => costs[thread])
      .sort((a, b) => costs[b] - costs[a]);
    this.stage.resize(AXIS + this.threads.length * TRACK);
    this.draw();
  }
}

/** @param {import("./model.js").App} app */
export function timelineView(app) {
  const timeline = new Timeline(app);
  const { palette, markers } = app.model.profile;
  const keys = [...STATE_KINDS, ...(markers.length ? ["marker"] : [])].map((kind, index) =>
    make(
      "span",
      {},
      swatch(colourOf(palette, { kind })),
      index ? palette.kinds[kind].label : "On a CPU",
    ),
  );
  return {
    hint: "Drag to select a range · Click a name for that thread alone, or a marker for its time",
    element: make(
      "div",
      { class: "column" },
      make("div", { class: "tools" }, ...keys),
      timeline.stage.element,
    ),
    update: () => timeline.update(),
  };
}
