// The heap over time, which the overview shows for the events of memory.

import { themed } from "./dom.js";
import { chooseSamples } from "./samples.js";
import { bytes } from "./units.js";

/**
 * For each of `count` equal parts of the recording, the chosen bytes that were allocated up to its end and never freed.
 * @type {(model: import("./model.js").Model, count: number) => Float64Array}
 */
const neverFreed = (model, count) => {
  const { events, duration } = model.profile;
  const sums = new Float64Array(count);
  const live = events.find(({ name }) => name === "live");
  const chosen = live && chooseSamples(model, live);
  live?.samples.time.forEach((at, i) => {
    if (chosen?.[i])
      sums[Math.min(Math.floor((at * count) / duration), count - 1)] += live.samples.value[i];
  });
  for (let part = 1; part < count; part++) sums[part] += sums[part - 1];
  return sums;
};

/**
 * All that was held, and over it the part that was never freed.
 * @type {(context: CanvasRenderingContext2D, model: import("./model.js").Model, area: DOMRect) => void}
 */
export const drawHeap = (context, model, { x, top, bottom, width, height }) => {
  const held = model.profile.heap;
  const kept = model.remember("heap", model.sampleInputs, () => neverFreed(model, held.length));
  const peak = Math.max(...held);
  /** @type {(bytesAt: (part: number) => number, opacity: number) => void} */
  const fill = (bytesAt, opacity) => {
    context.globalAlpha = opacity;
    context.beginPath();
    context.moveTo(x, bottom);
    held.forEach((_, part) => {
      const y = bottom - (bytesAt(part) / peak) * height;
      context.lineTo(x + (part * width) / held.length, y);
      context.lineTo(x + ((part + 1) * width) / held.length, y);
    });
    context.lineTo(x + width, bottom);
    context.fill();
    context.globalAlpha = 1;
  };
  context.fillStyle = themed("accent");
  fill((part) => held[part], 0.25);
  fill((part) => Math.min(kept[part], held[part]), 0.5);
  context.fillStyle = themed("ink");
  context.fillText(
    `The whole heap: ${bytes(peak)} at the peak. The darker part is never freed.`,
    x + 4,
    top + 6,
  );
};
