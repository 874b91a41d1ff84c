// One thread's samples in the order of time. A box joins only with the one just before it.

import { Tree } from "./tree.js";

/** With more samples than this, each column is the sample at its middle. */
const MOST_COLUMNS = 2000;

/** @param {import("./model.js").Model} model */
export function inTimeOrder(model) {
  const { amounts, tree: from } = model;
  const { ends, samples } = model.event;
  const { trackCosts } = model;
  const track = trackCosts.reduce((best, cost, each) => (cost > trackCosts[best] ? each : best), 0);
  const rows = [...ends.keys()].filter((thread) => model.tracks[thread] === track);
  const all = new Int32Array(amounts.length);
  let [count, whole] = [0, 0];
  for (const thread of rows) {
    for (let i = ends[thread - 1] ?? 0, end = ends[thread]; i < end; i++) {
      if (amounts[i]) all[count++] = i;
      whole += amounts[i];
    }
  }
  const chosen = all.subarray(0, count);
  if (rows.length > 1) chosen.sort((a, b) => samples.time[a] - samples.time[b]);
  const isRough = chosen.length > MOST_COLUMNS;
  const tree = new Tree();
  const [starts, stops] = [[samples.time[chosen[0]]], [0]];
  /** @type {number[]} */
  let sources = [];
  /** @type {number[]} */
  const open = [];
  let [sum, placed] = [0, 0];
  const [{ leaves }, { of }] = [model.shape, model.classes];
  for (let at = 0; at < count; at++) {
    const i = chosen[at];
    sum += amounts[i];
    const reached = isRough
      ? (Math.round((sum * MOST_COLUMNS) / whole) * whole) / MOST_COLUMNS
      : sum;
    if (reached <= placed) continue;
    const path = from.pathTo(leaves[of[i]]);
    const stop = samples.time[i] + (samples.span[i] || model.tick || 1);
    for (let depth = 0; depth < path.length; depth++) {
      if (path[depth] !== sources[depth]) {
        open[depth] = tree.append(open[depth - 1] ?? 0, from.func[path[depth]]);
        tree.how[open[depth]] = from.how[path[depth]];
        starts[open[depth]] = samples.time[i];
      }
      stops[open[depth]] = stop;
    }
    tree.self[open[path.length - 1] ?? 0] += reached - placed;
    [sources, placed, stops[0]] = [path, reached, stop];
  }
  return { tree: tree.sumUp(), track, isRough, starts, stops };
}
