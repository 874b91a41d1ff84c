// Trees that start from many nodes of another: callers, callees, and the graph from the bottom up.
// In full they can be many times its size, so only what is wide enough to draw is followed.

import { Tree } from "./tree.js";

/** Of the box that fills the width, the part under which a box's children are left out. */
const SMALLEST_PART = 1 / 2500;

/**
 * @typedef {{nodes: number[], origins: number[]}} Flows each has come from its origin, whose value it has, as far as its node
 * @typedef {{values: Float64Array, others: Float64Array, isUpward: boolean}} Flowing
 */

/** @type {(from: Tree, flows: Flows, node: number, origin: number, isUpward: boolean) => void} */
const flowOn = (from, flows, node, origin, isUpward) => {
  if (isUpward) {
    if (!from.parent[node]) return;
    flows.nodes.push(from.parent[node]);
    flows.origins.push(origin);
    return;
  }
  for (let child = from.firstChild[node]; child; child = from.sibling[child]) {
    if (!from.total[child] && !from.other[child]) continue;
    flows.nodes.push(child);
    flows.origins.push(child);
  }
};

/**
 * @param {Tree} from
 * @param {number[]} starts which make the first level
 * @param {Flowing} how
 * @param {number[]} path of entries to a box that is to fill the width
 */
function branchOut(from, starts, { values, others, isUpward }, path = []) {
  const tree = new Tree();
  for (const start of starts) {
    tree.total[0] += values[start];
    tree.other[0] += others[start];
  }
  const pending = [
    { at: 0, step: 0, least: tree.total[0] * SMALLEST_PART, nodes: starts, origins: starts },
  ];
  for (let task; (task = pending.pop());) {
    const { at, step, nodes, origins } = task;
    const targets = new Int32Array(nodes.length);
    for (let i = 0; i < nodes.length; i++) {
      const target = (targets[i] = tree.child(at, from.func[nodes[i]]));
      tree.total[target] += values[origins[i]];
      tree.other[target] += others[origins[i]];
      tree.how[target] |= from.how[nodes[i]];
    }
    const onPath = step < path.length ? tree.find(at, path[step]) : 0;
    const least = onPath ? tree.total[onPath] * SMALLEST_PART : task.least;
    /** @type {Map<number, Flows>} */
    const next = new Map();
    for (let i = 0; i < nodes.length; i++) {
      const target = targets[i];
      if (onPath ? target !== onPath : tree.total[target] < least) continue;
      let flows = next.get(target);
      if (!flows) next.set(target, (flows = { nodes: [], origins: [] }));
      flowOn(from, flows, nodes[i], origins[i], isUpward);
    }
    for (const [target, flows] of next)
      pending.push({ at: target, step: onPath ? step + 1 : path.length, least, ...flows });
  }
  return tree;
}

/** @type {(from: Tree, path: number[]) => Tree} */
export const bottomUp = (from, path) => {
  const leaves = [];
  for (let node = 1; node < from.length; node++) {
    if (from.self[node] || from.otherSelf[node]) leaves.push(node);
  }
  return branchOut(
    from,
    leaves,
    { values: from.self, others: from.otherSelf, isUpward: true },
    path,
  );
};

/**
 * Both trees start with that entry.
 * @type {(from: Tree, isOutermost: Uint8Array, func: number) => {callers: Tree, callees: Tree}}
 */
export const neighboursOf = (from, isOutermost, func) => {
  /** @type {number[]} */
  const calls = [];
  for (let node = 0; (node = from.func.indexOf(func, node + 1)) > 0;) {
    if (isOutermost[node] && (from.total[node] || from.other[node])) calls.push(node);
  }
  const [callers, callees] = [true, false].map((isUpward) =>
    branchOut(from, calls, { values: from.total, others: from.other, isUpward }),
  );
  return { callers, callees };
};
