// A track for each thread, over the selected range: when it ran, why it waited, and its markers.

import { copyStack } from "./actions.js";
import { activity, drawActivity, drawAxis, drawSelection, peakOf, rangeState } from "./activity.js";
import { Stage, clamped, onDrag, showDetails, showTip, themed } from "./dom.js";
import { chosenMarkers } from "./markers.js";
import { colourOf } from "./palette.js";
import { duration } from "./units.js";
import { wakerOf } from "./waker.js";

/**
 * @typedef {import("./dom.js").Point} Point
 * @typedef {{id: number, threads: number[], markers: import("./profile.js").Marker[]}} Track
 */

const TRACK = 34;
const WIDEST_LABELS = 230;
const AXIS = 18;
const MARKER_LANE = 10;
const PIXELS_A_SAMPLE = 4;
const FRAMES_IN_TIP = 14;
/** The arrows cross the width in this many steps. */
const KEY_STEPS = 50;

export class Timeline {
  /** @param {import("./model.js").App} app */
  constructor({ model, set }) {
    this.model = model;
    this.set = set;
    this.stage = new Stage("Timeline");
    /** @type {Track[]} */
    this.tracks = [];
    /** Where the keys have come to: a row, and a step that is -1 on its name. With Shift, a range starts at the anchor. */
    this.cursor = { row: -1, step: -1, anchor: -1 };
    const { canvas, element } = this.stage;
    element.onscroll = () => this.draw();
    canvas.onmousemove = (event) => showTip(event, event.buttons ? [] : this.describe(event));
    canvas.onmouseleave = () => showTip();
    canvas.onkeydown = (event) => this.press(event);
    onDrag(
      canvas,
      (first, last) => first.offsetX >= this.labels && this.drawRange(first.offsetX, last.offsetX),
      (first, last, isClick) => {
        if (isClick || first.offsetX < this.labels) this.pick(first);
        else set(rangeState(this.timeAt(first), this.timeAt(last)));
      },
    );
  }

  get span() {
    const { from, to } = this.model.range;
    return { from, to: Math.max(Math.min(to, this.model.profile.duration), from + 1) };
  }

  /** The width of the threads' names. */
  get labels() {
    return Math.min(WIDEST_LABELS, Math.round(this.stage.element.clientWidth * 0.3));
  }

  get width() {
    return this.stage.element.clientWidth - this.labels - 12;
  }

  get pixel() {
    return (this.span.to - this.span.from) / this.width;
  }

  /** Of all its tracks. */
  get size() {
    return { width: this.stage.element.clientWidth, height: AXIS + this.tracks.length * TRACK };
  }

  /** @param {Point} point */
  timeAt({ offsetX }) {
    return this.span.from + this.pixel * clamped(offsetX - this.labels, 0, this.width);
  }

  /** @type {(point: Point) => Track | undefined} */
  trackAt({ offsetY }) {
    return offsetY < AXIS
      ? undefined
      : this.tracks[Math.floor((offsetY - AXIS + this.stage.element.scrollTop) / TRACK)];
  }

  /** @param {Point} point at which the shortest counts, where they overlap */
  markerAt(point) {
    const [time, slack] = [this.timeAt(point), 2 * this.pixel];
    if (
      point.offsetX < this.labels ||
      (point.offsetY - AXIS + this.stage.element.scrollTop) % TRACK > MARKER_LANE
    )
      return undefined;
    const near = this.trackAt(point)?.markers.filter(
      (marker) => time > marker.time - slack && time < marker.time + marker.span + slack,
    );
    return near?.sort((a, b) => a.span - b.span)[0];
  }

  /** @type {(track: Track, visit: (sample: number) => void) => void} */
  eachSample({ threads }, visit) {
    const { amounts, event } = this.model;
    for (const thread of threads) {
      for (let i = event.ends[thread - 1] ?? 0, end = event.ends[thread]; i < end; i++)
        if (amounts[i]) visit(i);
    }
  }

  /** @param {Point} point near which there may be none, and then it is -1 */
  sampleAt(point) {
    const { time, span } = this.model.event.samples;
    const [track, at] = [this.trackAt(point), this.timeAt(point)];
    let [nearest, distance] = [-1, Math.max(4, this.width / KEY_STEPS / 2) * this.pixel];
    if (!track || point.offsetX < this.labels) return -1;
    this.eachSample(track, (i) => {
      const own = Math.max(time[i] - at, at - time[i] - span[i]);
      if (own < distance) [nearest, distance] = [i, own];
    });
    return nearest;
  }

  /** @param {Point} point */
  pick(point) {
    const { model, set } = this;
    const [track, marker, sample] = [
      this.trackAt(point),
      this.markerAt(point),
      this.sampleAt(point),
    ];
    if (marker?.span) set(rangeState(marker.time, marker.time + marker.span));
    else if (track && point.offsetX < this.labels)
      set({ thread: model.state.thread === `#${track.id}` ? "" : `#${track.id}` });
    else set({ woken: model.event.samples.reason[sample] ? `${sample}` : "" });
    if (sample >= 0) showDetails(this.describe(point));
  }

  /** @param {Point} point */
  describe(point) {
    const { model } = this;
    const { threads, labels, palette } = model.profile;
    const { samples } = model.event;
    const [track, marker, sample] = [
      this.trackAt(point),
      this.markerAt(point),
      this.sampleAt(point),
    ];
    if (!track) return [];
    if (marker)
      return [
        `${marker.name}, for ${duration(marker.span)}`,
        `starts ${duration(marker.time)} into the recording`,
        marker.text,
      ];
    if (point.offsetX < this.labels) {
      const { name, tid, pid } = threads[track.id];
      const earlier = track.threads
        .map((thread) => threads[thread].name)
        .filter((other) => other !== name);
      return [
        name,
        `thread ${tid} of process ${pid}`,
        ...earlier.map((other) => `also called ${other}`),
      ];
    }
    if (sample < 0) return [];
    const [reason, span] = [samples.reason[sample], samples.span[sample]];
    const { name } = palette.reasons[reason];
    const waker = wakerOf(model, sample);
    return [
      reason ? `wait: ${name}${span ? ` for ${duration(span)}` : ""}` : name,
      `${span ? "starts " : ""}${duration(samples.time[sample])} into the recording`,
      ...(waker ? [`${waker.name} (click for its stack)`] : []),
      ...labels[samples.labels[sample]].filter((label) => !label.startsWith("wait=")),
      ...model.namesOn(samples.stack[sample]).slice(0, FRAMES_IN_TIP),
    ];
  }

  /** @type {(step: number) => Point} */
  pointAt(step) {
    return {
      offsetX: step < 0 ? 0 : this.labels + ((step + 0.5) * this.width) / KEY_STEPS,
      offsetY: AXIS + (this.cursor.row + 0.6) * TRACK - this.stage.element.scrollTop,
    };
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const { cursor, stage, model } = this;
    const [right, down] =
      { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key] ??
      [];
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (right !== undefined) {
      cursor.anchor = !event.shiftKey
        ? -1
        : cursor.anchor < 0
          ? Math.max(cursor.step, 0)
          : cursor.anchor;
      cursor.step = clamped(cursor.step + right, event.shiftKey ? 0 : -1, KEY_STEPS - 1);
      cursor.row = clamped(cursor.row + down, 0, this.tracks.length - 1);
      const top = cursor.row * TRACK;
      stage.element.scrollTop = clamped(
        stage.element.scrollTop,
        top + AXIS + TRACK - stage.element.clientHeight,
        top,
      );
      this.draw();
      if (cursor.anchor >= 0)
        this.drawRange(this.pointAt(cursor.anchor).offsetX, this.pointAt(cursor.step).offsetX);
      const lines = this.describe(this.pointAt(cursor.step));
      showDetails(
        lines.length
          ? lines
          : [`no sample ${duration(this.timeAt(this.pointAt(cursor.step)))} into the recording`],
      );
    } else if (event.key === "Enter" && cursor.anchor >= 0) {
      const [a, b] = [cursor.anchor, cursor.step].map((step) => this.timeAt(this.pointAt(step)));
      cursor.anchor = -1;
      this.set(rangeState(a, b));
    } else if (event.key === "Enter") {
      this.pick(this.pointAt(cursor.step));
    } else if (event.key === "c") {
      copyStack(
        model.namesOn(model.event.samples.stack[this.sampleAt(this.pointAt(cursor.step))], true),
      );
    } else {
      return;
    }
    event.preventDefault();
  }

  /** Stacked bars, each of several samples. @type {(context: CanvasRenderingContext2D, track: Track, area: DOMRect) => void} */
  drawSums(context, track, area) {
    const { model, span, width } = this;
    const ticks = (span.to - span.from) / (model.tick || 1000);
    const count = Math.ceil(Math.min(width / 2, ticks / 4));
    const sums = model.remember(`track ${track.id}`, [model.amountInputs, count], () =>
      activity(model, model.amounts, track.threads, span, count),
    );
    drawActivity(
      context,
      model.profile.palette,
      sums,
      model.tick ? ticks / count : peakOf(sums),
      area,
    );
  }

  /** Each wait from its start to its end. @type {(context: CanvasRenderingContext2D, track: Track, area: DOMRect) => void} */
  drawSamples(context, track, area) {
    const { model, span, pixel } = this;
    const { samples } = model.event;
    const { tick } = model;
    this.eachSample(track, (i) => {
      const start = Math.max((samples.time[i] - span.from) / pixel, 0);
      const end = Math.min(
        (samples.time[i] + (samples.span[i] || tick) - span.from) / pixel,
        area.width,
      );
      context.fillStyle = model.profile.palette.reasons[samples.reason[i]].colour;
      if (end > start)
        context.fillRect(area.x + start, area.y, Math.max(end - start, 1), area.height);
    });
  }

  /** @type {(context: CanvasRenderingContext2D, track: Track, y: number) => void} */
  drawTrack(context, track, y) {
    const { model, span, width, pixel, labels } = this;
    const area = new DOMRect(labels, y + MARKER_LANE, width, TRACK - MARKER_LANE - 2);
    // Goroutines share one track, so their waits overlap.
    if (model.tick > PIXELS_A_SAMPLE * pixel && model.profile.threads[track.id].tid)
      this.drawSamples(context, track, area);
    else this.drawSums(context, track, area);
    for (const marker of track.markers) {
      const start = Math.max((marker.time - span.from) / pixel, 0);
      const end = Math.min((marker.time + marker.span - span.from) / pixel, width);
      context.fillStyle = colourOf(model.profile.palette, { kind: "marker", shade: marker.shade });
      context.fillRect(labels + start, y + 2, Math.max(end - start, 2), MARKER_LANE - 3);
    }
    context.fillStyle = themed("line");
    context.fillRect(0, y + TRACK - 1, labels + width, 1);
    context.fillStyle = themed("ink");
    const [name, room] = [[...model.trackName(track.id)], Math.floor((labels - 16) / 6)];
    const text = name.length > room ? `${name.slice(0, room - 1).join("")}…` : name.join("");
    context.fillText(text, 12, y + TRACK / 2, labels - 16);
  }

  /** Outlines the chosen wait, and links its end to its waker's track. @type {(context: CanvasRenderingContext2D, scrolled: number) => void} */
  drawWaking(context, scrolled) {
    const { model, span, pixel } = this;
    const { samples, ends } = model.event;
    const sample = Number(model.state.woken || NaN);
    const rowOf = (/** @type {number} */ thread) =>
      this.tracks.findIndex(({ id }) => id === model.tracks[thread]);
    const row = rowOf(ends.findIndex((end) => end > sample));
    if (row < 0 || !model.amounts[sample]) return;
    const [start, end] = [0, samples.span[sample]].map(
      (offset) => this.labels + Math.max((samples.time[sample] + offset - span.from) / pixel, 0),
    );
    const top = (/** @type {number} */ index) => AXIS + index * TRACK + MARKER_LANE - scrolled;
    const height = TRACK - MARKER_LANE - 2;
    const wakerRow = rowOf(wakerOf(model, sample)?.thread ?? -1);
    context.strokeRect(start, top(row), end - start, height);
    if (wakerRow < 0) return;
    context.fillRect(end - 1, top(row) + height / 2, 2, top(wakerRow) - top(row));
    context.fillRect(end - 4, top(wakerRow) + height / 2 - 4, 8, 8);
  }

  /** @type {(a: number, b: number) => void} */
  drawRange(a, b) {
    drawSelection(this.draw(), Math.max(a, this.labels), Math.max(b, this.labels), this.labels);
  }

  draw(
    context = this.stage.clear(),
    scrolled = this.stage.element.scrollTop,
    height = this.stage.element.clientHeight,
  ) {
    const first = Math.floor(scrolled / TRACK);
    const { row, step } = this.cursor;
    this.tracks
      .slice(first, first + height / TRACK + 2)
      .forEach((track, index) =>
        this.drawTrack(context, track, AXIS + (first + index) * TRACK - scrolled),
      );
    context.strokeStyle = context.fillStyle = themed("ink");
    this.drawWaking(context, scrolled);
    if (row >= 0 && document.activeElement === this.stage.canvas) {
      const [x, width] = step < 0 ? [2, this.labels - 4] : [this.pointAt(step).offsetX - 1, 2];
      context.strokeRect(x, AXIS + row * TRACK - scrolled + 1, width, TRACK - 3);
    }
    context.clearRect(0, 0, this.labels + this.width, AXIS);
    drawAxis(context, this.span, this.labels, this.width);
    return context;
  }

  /** The busiest come first, and those that are only idle come last. */
  listTracks() {
    const { model } = this;
    const { trackCosts } = model;
    /** @type {Map<number, Track>} */
    const tracks = new Map();
    for (const thread of model.threads) {
      const id = model.tracks[thread];
      tracks.set(id, {
        id,
        threads: [...(tracks.get(id)?.threads ?? []), thread],
        markers: [],
      });
    }
    for (const marker of chosenMarkers(model))
      tracks.get(model.tracks[marker.thread])?.markers.push(marker);
    return [...tracks.values()]
      .filter(({ id, markers }) => trackCosts[id] || markers.length)
      .sort((a, b) => trackCosts[b.id] - trackCosts[a.id]);
  }

  update() {
    const { model } = this;
    this.tracks = model.remember("tracks", [model.amountInputs, model.state.markers], () =>
      this.listTracks(),
    );
    this.cursor.row = Math.min(this.cursor.row, this.tracks.length - 1);
    this.stage.resize(this.size.height);
    this.draw();
  }
}
