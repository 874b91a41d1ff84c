// The chart of a rolling folder: stacked bars over the time of day.

import { freshContext, themed } from "./dom.js";

/**
 * @typedef {object} Chart as src/cli/commands/store_chart.c writes it. Times are seconds since 1970
 * @property {string} folder
 * @property {string} unit
 * @property {number} start of the first bar
 * @property {number} step
 * @property {number} count
 * @property {{value?: string, rates: number[]}[]} series largest first; one without a value is all the rest
 * @property {string[]} values all of the label's, largest first
 * @property {string[]} keys
 * @property {number} recordings in the whole folder
 * @property {string[]} damaged the names of such recordings in this time
 */
/** @typedef {{from: number, to: number, name: string}} Band */

const CHART_HEIGHT = 170;
const AXIS_HEIGHT = 16;
const SCALE_WIDTH = 44;
const TICKS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200];
// Neighbours differ in lightness too.
const SERIES_COLOURS =
  "#f0803c #3f8fd0 #e6c53a #2a9d7c #cc79a7 #8fd0f2 #b8440c #7a6fd0 #a6cf6a".split(" ");

/** @type {(index: number) => string} */
export const seriesColour = (index) => SERIES_COLOURS[index] ?? "#a59c90";

/** @type {(series: Chart["series"][0]) => string} */
export const seriesName = ({ value }) => (value === undefined ? "all others" : value || "none");

/** @type {(rate: number) => string} */
export const rateText = (rate) => Number(rate.toPrecision(3)).toLocaleString("en-US");

/** @type {(second: number) => number} */
const zoneOffset = (second) => -60 * new Date(second * 1000).getTimezoneOffset();

/** As in 2026-03-01T03:12:00, in local time. @type {(second: number) => string} */
export const localText = (second) =>
  new Date((second + zoneOffset(second)) * 1000).toISOString().slice(0, 19);

/** @type {(chart: Chart, canvas: HTMLElement, x: number) => number} */
export const secondAt = ({ start, step, count }, canvas, x) =>
  start +
  step * count * Math.max(0, Math.min(1, (x - SCALE_WIDTH) / (canvas.clientWidth - SCALE_WIDTH)));

/** A round number that is at least this, and so is its half. @param {number} peak */
function roundTop(peak) {
  const power = 10 ** Math.floor(Math.log10(peak || 1));
  return power * ([1, 1.2, 1.6, 2, 2.4, 3, 4, 5, 6, 8].find((top) => top * power >= peak) ?? 10);
}

/** @type {(context: CanvasRenderingContext2D, chart: Chart, xOf: (second: number) => number) => void} */
const drawTimes = (context, { start, step, count }, xOf) => {
  const least = 100 / (xOf(start + 1) - xOf(start));
  const tick = TICKS.find((seconds) => seconds >= least) ?? 86400 * Math.ceil(least / 86400);
  const first = Math.ceil((start + zoneOffset(start)) / tick) * tick - zoneOffset(start);
  context.fillStyle = themed("faint");
  for (let second = first; second < start + step * count; second += tick) {
    const [day, time] = localText(second).split("T");
    const label = time === "00:00:00" || tick >= 86400 ? day : time.slice(0, tick < 60 ? 8 : 5);
    context.fillRect(xOf(second), CHART_HEIGHT - AXIS_HEIGHT, 1, AXIS_HEIGHT - 2);
    context.fillText(label, xOf(second) + 4, CHART_HEIGHT - 7);
  }
};

/** @type {(context: CanvasRenderingContext2D, band: Band, xOf: (second: number) => number) => void} */
const drawBand = (context, { from, to, name }, xOf) => {
  const [left, right] = [Math.max(xOf(from), SCALE_WIDTH), xOf(to)];
  if (right < left) return;
  context.fillStyle = themed("ink");
  context.globalAlpha = 0.14;
  context.fillRect(left, 0, right - left, CHART_HEIGHT - AXIS_HEIGHT);
  context.globalAlpha = 1;
  context.fillRect(left, 0, 1, CHART_HEIGHT - AXIS_HEIGHT);
  context.fillRect(right - 1, 0, 1, CHART_HEIGHT - AXIS_HEIGHT);
  context.fillText(name, left + 4, 7);
};

/** @type {(canvas: HTMLCanvasElement, chart: Chart, bands: Band[]) => void} */
export const drawChart = (canvas, chart, bands) => {
  const { start, step, count, series } = chart;
  const width = canvas.clientWidth;
  const context = freshContext(canvas, width, CHART_HEIGHT);
  const bottom = CHART_HEIGHT - AXIS_HEIGHT;
  const xOf = (/** @type {number} */ second) =>
    SCALE_WIDTH + ((second - start) * (width - SCALE_WIDTH)) / (step * count);
  const sums = Array.from({ length: count }, (_, bar) =>
    series.reduce((sum, { rates }) => sum + rates[bar], 0),
  );
  const top = roundTop(Math.max(...sums));
  const yOf = (/** @type {number} */ rate) => bottom - (rate / top) * (bottom - 16);
  for (const rate of [0, top / 2, top]) {
    context.fillStyle = themed("line");
    context.fillRect(SCALE_WIDTH, Math.round(yOf(rate)), width, 1);
    context.fillStyle = themed("faint");
    context.fillText(rateText(rate), 0, yOf(rate));
  }
  const used = new Float64Array(count);
  series.forEach(({ rates }, index) => {
    context.fillStyle = seriesColour(index);
    context.beginPath();
    rates.forEach((rate, bar) => {
      const [left, right] = [bar, bar + 1].map((edge) => Math.round(xOf(start + edge * step)));
      const below = yOf(used[bar]);
      context.rect(left, below, right - left, yOf((used[bar] += rate)) - below);
    });
    context.fill();
  });
  drawTimes(context, chart, xOf);
  for (const band of bands) drawBand(context, band, xOf);
};
