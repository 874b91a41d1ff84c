// The heap over time, which the overview shows for the events of memory.

import { bytes, themed } from "./dom.js";

/**
 * For each of `count` equal parts of the recording, the bytes that were allocated up to its end and never freed.
 * @type {(profile: import("./profile.js").Profile, count: number) => Float64Array}
 */
const neverFreed = ({ events, duration }, count) => {
  const sums = new Float64Array(count);
  const { time = [], value = [] } = events.find(({ name }) => name === "live")?.samples ?? {};
  time.forEach((at, i) => {
    sums[Math.min(Math.floor((at * count) / duration), count - 1)] += value[i];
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
  const kept = model.remember("heap", [], () => neverFreed(model.profile, held.length));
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
    `Heap: ${bytes(peak)} at the peak. The darker part is never freed.`,
    x + 4,
    top + 6,
  );
};
