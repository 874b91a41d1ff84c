// The call tree of all of an event's samples, and the node that each class of them ends at. Filters change
// only its values, so it is built again only when frames are hidden, merged or grouped.

import { homeOf } from "./entries.js";
import { NOT_INLINED } from "./profile.js";
import { valueIn } from "./samples.js";
import { functionsTo, stagesOf } from "./transforms.js";
import { Tree } from "./tree.js";

/** @typedef {import("./model.js").Model} Model */
/**
 * @typedef {object} Shape
 * @property {Tree} tree
 * @property {Int32Array} leaves the node of each class of samples
 * @property {Uint8Array} isOutermost for each node, whether no other of its entry is above it
 */

/**
 * For each entry, a number for the collapsed package that it is in, or 0.
 * @type {(model: Model) => Int32Array}
 */
const collapsedPackages = (model) => {
  const homes = functionsTo(model, "package").map(
    (func) => func > 0 && homeOf(model.functions[func]),
  );
  return Int32Array.from(
    homes.length ? model.functions : [],
    (entry) => homes.indexOf(homeOf(entry)) + 1,
  );
};

/**
 * Gives each stack's node.
 * @type {(model: Model, tree: Tree) => Int32Array}
 */
const placeStacks = (model, tree) => {
  const { caller, frame } = model.event.stacks;
  const { func, how } = model.profile.frames;
  const entryOf = model.frameEntries;
  const stages = stagesOf(model, model.event);
  const lastStage = functionsTo(model, "focus").length;
  const recursive = functionsTo(model, "recursion");
  const packages = collapsedPackages(model);
  const places = new Int32Array(caller.length);
  for (let stack = 1; stack < caller.length; stack++) {
    const entry = entryOf[frame[stack]];
    let node = lastStage && stages[caller[stack]] < lastStage ? 0 : places[caller[stack]];
    let outer = recursive.length && recursive.includes(func[frame[stack]]) ? node : 0;
    while (outer && model.entries.functionOf(tree.func[outer]) !== func[frame[stack]])
      outer = tree.parent[outer];
    if (outer) {
      node = outer;
    } else if (entry && (!lastStage || stages[stack] === lastStage)) {
      if (!packages.length || !packages[entry] || packages[entry] !== packages[tree.func[node]]) {
        node = tree.child(node, entry);
        tree.how[node] |= how[frame[stack]] | (how[frame[stack]] & 1 ? 0 : NOT_INLINED);
      }
    }
    places[stack] = node;
  }
  return places;
};

/**
 * The waker's root names its thread. The rest goes on upside down, so that the two innermost frames meet.
 * @type {(model: Model, tree: Tree, node: number, waker: number) => number}
 */
const placeWaker = (model, tree, node, waker) => {
  const { caller, frame } = model.event.stacks;
  const entries = [];
  for (let stack = waker; stack; stack = caller[stack])
    entries.push(model.frameEntries[frame[stack]]);
  return [...entries.splice(-1), ...entries].reduce(
    (at, entry) => (entry ? tree.child(at, entry) : at),
    node,
  );
};

/**
 * Gives what tells the entry that a sample of that thread is grouped under.
 * @type {(model: Model, thread: number) => (sample: number) => number}
 */
const grouperOf = (model, thread) => {
  const { entries, profile, state } = model;
  const { samples } = model.event;
  const { name, pid, process, labels } = profile.threads[thread];
  /** @type {(text: string, filter: import("./entries.js").Entry["filter"]) => number} */
  const group = (text, filter) =>
    entries.add({ name: text || "[unknown]", kind: "thread", filter });
  const key = state.group.slice("label:".length);
  /** @type {number[]} */
  const known = [];
  if (state.group === "reason")
    return (sample) => {
      const reason = samples.reason[sample];
      const text = profile.palette.reasons[reason].name;
      return (known[reason] ??= group(text, reason ? { wait: text } : { states: "cpu" }));
    };
  if (state.group.startsWith("label:"))
    return (sample) => {
      const set = samples.labels[sample];
      if (known[set]) return known[set];
      const value = valueIn(profile.labels[set], key) ?? valueIn(profile.labels[labels], key);
      return (known[set] = value
        ? group(value, { label: `${key}=${value}` })
        : group(`[no ${key}]`, {}));
    };
  const id =
    state.group === "process"
      ? group(`${process} (${pid})`, {})
      : state.group === "thread" && !profile.diff
        ? group(model.trackName(thread), { thread: `#${model.tracks[thread]}` })
        : group(name, { thread: name });
  return () => id;
};

/**
 * The classes of samples in each group, by its entry.
 * @param {Model} model
 */
function groupsOf(model) {
  const { sample, thread } = model.classes;
  /** @type {ReturnType<typeof grouperOf>[]} */
  const groupers = [];
  /** @type {Map<number, number[]>} */
  const groups = new Map();
  for (let id = 0; id < sample.length; id++) {
    const group = (groupers[thread[id]] ??= grouperOf(model, thread[id]))(sample[id]);
    if (!groups.get(group)?.push(id)) groups.set(group, [id]);
  }
  return groups;
}

/** @type {(plain: Shape, groups: Map<number, number[]>) => number} */
const countInGroups = ({ tree: { parent, length }, leaves }, groups) => {
  const countedFor = new Int32Array(length);
  let count = groups.size;
  for (const [group, members] of groups) {
    for (const id of members) {
      for (let node = leaves[id]; node && countedFor[node] !== group; node = parent[node]) {
        countedFor[node] = group;
        count++;
      }
    }
  }
  return count;
};

/**
 * Copies the paths of the leaves under their groups.
 * @type {(plain: Shape, groups: Map<number, number[]>) => Shape}
 */
const inGroups = (plain, groups) => {
  const { parent, func, how, length } = plain.tree;
  const count = countInGroups(plain, groups);
  const tree = new Tree(count);
  const leaves = new Int32Array(plain.leaves.length);
  const isOutermost = new Uint8Array(count + 1);
  // A node's last copy is in this group's subtree if it comes after that one's root.
  const [copies, pending] = [new Int32Array(length), new Int32Array(length)];
  for (const [group, members] of groups) {
    const root = (copies[0] = tree.append(0, group));
    isOutermost[root] = 1;
    for (const id of members) {
      let [from, waiting] = [plain.leaves[id], 0];
      for (; copies[from] < root; from = parent[from]) pending[waiting++] = from;
      let node = copies[from];
      while (waiting) {
        from = pending[--waiting];
        node = copies[from] = tree.append(node, func[from]);
        tree.how[node] = how[from];
        isOutermost[node] = plain.isOutermost[from];
      }
      leaves[id] = node;
    }
  }
  return { tree, leaves, isOutermost };
};

/** @type {(model: Model) => Shape} */
export const plainShape = (model) => {
  const { stacks, samples } = model.event;
  const { reason, waker } = samples;
  const { sample, stack } = model.classes;
  const tree = new Tree(stacks.caller.length);
  const places = placeStacks(model, tree);
  const leaves = new Int32Array(sample.length);
  const hasWaits = model.event.columns.has("reason");
  for (let id = 0; id < sample.length; id++) {
    const i = sample[id];
    leaves[id] = places[stack[id]];
    if (!hasWaits || !reason[i]) continue;
    leaves[id] = tree.child(leaves[id], model.entries.reasons[reason[i]]);
    if (waker[i] && model.state.wakers) leaves[id] = placeWaker(model, tree, leaves[id], waker[i]);
  }
  return { tree, leaves, isOutermost: tree.markOutermost(model.functions.length) };
};

/** @type {(model: Model, plain: Shape) => Shape} */
export const groupedShape = (model, plain) => inGroups(plain, groupsOf(model));
