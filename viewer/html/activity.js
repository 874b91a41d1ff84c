// Samples by time: what the overview, the timeline and the heat map share.

import { themed } from "./dom.js";

/** @typedef {{from: number, to: number}} Span */

/**
 * For each reason that it has, what the chosen samples of those threads add up to in each of `count` equal parts of the span.
 * @type {(model: import("./model.js").Model, chosen: ArrayLike<number>, threads: Iterable<number>, within: Span, count: number) => Float64Array[]}
 */
export const activity = (model, chosen, threads, { from, to }, count) => {
  const { time, span, value, reason } = model.event.samples;
  const { ends } = model.event;
  const sums = [new Float64Array(count)];
  for (const thread of threads) {
    for (let i = ends[thread - 1] ?? 0, last = ends[thread]; i < last && time[i] < to; i++) {
      const start = ((time[i] - from) * count) / (to - from);
      const end = start + (span[i] * count) / (to - from);
      if (end < 0 || !chosen[i]) continue;
      const own = (sums[reason[i]] ??= new Float64Array(count));
      if (!span[i]) own[Math.floor(start)] += value[i];
      for (
        let part = Math.max(Math.floor(start), 0);
        span[i] && part < Math.min(end, count);
        part++
      )
        own[part] += (value[i] * (Math.min(end, part + 1) - Math.max(start, part))) / (end - start);
    }
  }
  return sums;
};

/** @param {Float64Array[]} sums */
export function totals(sums) {
  return sums[0].map((_, part) => sums.reduce((total, values) => total + values[part], 0));
}

/** @param {Float64Array[]} sums */
export function peakOf(sums) {
  return totals(sums).reduce((most, total) => Math.max(most, total), 0);
}

/**
 * Stacked bars, with `peak` at full height.
 * @type {(context: CanvasRenderingContext2D, palette: import("./palette.js").Palette, sums: Float64Array[], peak: number, area: DOMRect) => void}
 */
export const drawActivity = (context, palette, sums, peak, { x, bottom, width, height }) => {
  const step = width / sums[0].length;
  const used = new Float64Array(sums[0].length);
  sums.forEach((values, reason) => {
    context.fillStyle = palette.reasons[reason].colour;
    context.beginPath();
    values.forEach((value, part) => {
      const own = Math.min((value / peak) * height, height - used[part]);
      if (value) context.rect(x + part * step, bottom - (used[part] += own), step, own);
    });
    context.fill();
  });
};

/**
 * Round times across the top.
 * @type {(context: CanvasRenderingContext2D, span: Span, x: number, width: number) => void}
 */
export const drawAxis = (context, { from, to }, x, width) => {
  const least = ((to - from) * 80) / width;
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
  context.fillStyle = themed("faint");
  for (let time = Math.ceil(from / step) * step; step > 0 && time < to; time += step) {
    const at = x + ((time - from) * width) / (to - from);
    context.fillRect(at, 0, 1, 12);
    context.fillText(`${Number((time / 1e6).toPrecision(9))} s`, at + 4, 7);
  }
};

/**
 * The state for a range between two times, in either order.
 * @type {(a: number, b: number) => {from: string, to: string, band: string}}
 */
export const rangeState = (a, b) => ({
  band: "",
  from: `${Math.max(Math.floor(Math.min(a, b) / 100), 0) / 1e4}`,
  to: `${Math.max(Math.ceil(Math.max(a, b) / 100), 1) / 1e4}`,
});

/**
 * Dims what lies outside two places, from `start` on.
 * @type {(context: CanvasRenderingContext2D, a: number, b: number, start: number) => void}
 */
export const drawSelection = (context, a, b, start) => {
  const [left, right] = [Math.min(a, b), Math.max(a, b)];
  const { width, height } = context.canvas;
  context.globalAlpha = 0.7;
  context.fillStyle = themed("paper");
  context.fillRect(start, 0, left - start, height);
  context.fillRect(right, 0, width, height);
  context.globalAlpha = 1;
  context.fillStyle = themed("accent");
  context.fillRect(left, 0, 1, height);
  context.fillRect(right - 1, 0, 1, height);
};

export const ALL_TIME = { from: "", to: "", band: "" };
