// A track for each thread, over the selected range: when it ran, why it waited, and its markers.

import { activity, drawActivity, drawAxis, drawSelection, peakOf, rangeState } from "./activity.js";
import { Stage, duration, make, onDrag, showTip, swatch, themed } from "./dom.js";
import { colourOf } from "./palette.js";
import { wakerOf, wakerPane } from "./waker.js";

/** @typedef {import("./dom.js").Point} Point */

const TRACK = 34;
const LABELS = 230;
const AXIS = 18;
const MARKER_LANE = 10;
const PIXELS_A_SAMPLE = 4;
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
        else {
          const sample = this.sampleAt(first);
          set({ woken: model.event.samples.reason[sample] ? `${sample}` : "" });
        }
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

  /** @param {Point} point near which there may be none, and then it is -1 */
  sampleAt(point) {
    const { samples, ends } = this.model.event;
    const isChosen = this.model.chooser;
    const [thread, time] = [this.threadAt(point), this.timeAt(point)];
    let [nearest, distance] = [-1, 4 * this.pixel];
    for (let i = ends[thread - 1] ?? 0; i < ends[thread]; i++) {
      const own = Math.max(samples.time[i] - time, time - samples.time[i] - samples.span[i]);
      if (own < distance && isChosen(i)) [nearest, distance] = [i, own];
    }
    return nearest;
  }

  /** @param {Point} point */
  describe(point) {
    const { model } = this;
    const { threads, labels, palette } = model.profile;
    const { samples } = model.event;
    const [thread, marker] = [this.threadAt(point), this.markerAt(point)];
    if (thread < 0) return [];
    if (marker)
      return [marker.name, `${duration(marker.span)}, at ${duration(marker.time)}`, marker.text];
    if (point.offsetX < LABELS)
      return [
        threads[thread].name,
        `thread ${threads[thread].tid} of process ${threads[thread].pid}`,
      ];
    const sample = this.sampleAt(point);
    if (sample < 0) return [];
    const [reason, span] = [samples.reason[sample], samples.span[sample]];
    const { name } = palette.reasons[reason];
    const waker = wakerOf(model, sample);
    return [
      `${reason ? `wait: ${name}` : name}${reason && span ? ` for ${duration(span)}` : ""} at ${duration(samples.time[sample])}`,
      ...(waker ? [`${waker.name} (click for its stack)`] : []),
      ...labels[samples.labels?.[sample] ?? 0].filter((label) => !label.startsWith("wait=")),
      ...model.namesOn(samples.stack[sample]).slice(0, FRAMES_IN_TIP),
    ];
  }

  /**
   * Stacked bars, each of several samples.
   * @param {CanvasRenderingContext2D} context
   * @param {number} thread
   * @param {DOMRect} area
   */
  drawSums(context, thread, area) {
    const { model, span, width } = this;
    const rate = model.event.unit === "samples" && model.event.summary?.frequency_hz;
    const ticks = ((span.to - span.from) / 1e6) * (rate || 1000);
    const count = Math.ceil(Math.min(width / 2, ticks / 4));
    const sums = activity(model, [thread], span, count);
    drawActivity(context, model.profile.palette, sums, rate ? ticks / count : peakOf(sums), area);
  }

  /**
   * Each wait from its start to its end.
   * @param {CanvasRenderingContext2D} context
   * @param {number} thread
   * @param {DOMRect} area
   */
  drawSamples(context, thread, area) {
    const { model, span, pixel } = this;
    const { samples, ends } = model.event;
    const isChosen = model.chooser;
    for (let i = ends[thread - 1] ?? 0; i < ends[thread] && samples.time[i] < span.to; i++) {
      const start = Math.max((samples.time[i] - span.from) / pixel, 0);
      const end = Math.min(
        (samples.time[i] + (samples.span[i] || model.tick) - span.from) / pixel,
        area.width,
      );
      context.fillStyle = model.profile.palette.reasons[samples.reason[i]].colour;
      if (end > start && isChosen(i))
        context.fillRect(area.x + start, area.y, Math.max(end - start, 1), area.height);
    }
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {number} thread
   * @param {number} y
   */
  drawTrack(context, thread, y) {
    const { model, span, width, pixel } = this;
    const area = new DOMRect(LABELS, y + MARKER_LANE, width, TRACK - MARKER_LANE - 2);
    // Goroutines share one track, so their waits overlap.
    if (model.tick > PIXELS_A_SAMPLE * pixel && model.profile.threads[thread].tid)
      this.drawSamples(context, thread, area);
    else this.drawSums(context, thread, area);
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

  /** @param {CanvasRenderingContext2D} context on which it outlines the chosen wait, and links its end to its waker's track */
  drawWaking(context) {
    const { model, span, pixel } = this;
    const { samples, ends } = model.event;
    const sample = Number(model.state.woken || NaN);
    const row = this.threads.indexOf(ends.findIndex((end) => end > sample));
    if (row < 0) return;
    const [start, end] = [0, samples.span[sample]].map(
      (offset) => LABELS + Math.max((samples.time[sample] + offset - span.from) / pixel, 0),
    );
    const top = (/** @type {number} */ index) =>
      AXIS + index * TRACK + MARKER_LANE - this.stage.element.scrollTop;
    const height = TRACK - MARKER_LANE - 2;
    const wakerRow = this.threads.indexOf(wakerOf(model, sample)?.thread ?? -1);
    context.strokeStyle = context.fillStyle = themed("ink");
    context.strokeRect(start, top(row), end - start, height);
    if (wakerRow < 0) return;
    context.fillRect(end - 1, top(row) + height / 2, 2, top(wakerRow) - top(row));
    context.fillRect(end - 4, top(wakerRow) + height / 2 - 4, 8, 8);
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
    this.drawWaking(context);
    context.clearRect(0, 0, LABELS + this.width, AXIS);
    drawAxis(context, this.span, LABELS, this.width);
    return context;
  }

  /** The busiest come first, and those that are only idle come last. */
  update() {
    const { model } = this;
    const idle = model.profile.palette.reasons.findIndex(({ name }) => name === "idle");
    const costs = this.markers.map((markers) => (markers.length ? 1e-9 : 0));
    for (const thread of model.threads)
      model.eachSample(
        thread,
        (_stack, value, reason) =>
          (costs[thread] += value * (reason === idle ? 1e-9 : reason ? 1e-4 : 1)),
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
  const legend = make("div", { class: "tools legend" });
  const pane = wakerPane(app);
  return {
    hint: "Drag to select a range · Click a name for that thread alone, a marker for its time, or a wait for its waker",
    element: make("div", { class: "column" }, legend, timeline.stage.element, pane.element),
    update() {
      const keys = [
        { ...palette.reasons[0], name: "on a CPU" },
        ...app.model.reasons.map(({ name, colour }) => ({
          name: name === "cpu" ? "waiting for a CPU" : name,
          colour,
        })),
        ...(markers.length
          ? [{ name: "markers", colour: colourOf(palette, { kind: "marker" }) }]
          : []),
      ];
      legend.replaceChildren(
        ...keys.map(({ name, colour }) => make("span", {}, swatch(colour), name)),
      );
      pane.update();
      timeline.update();
    },
  };
}
