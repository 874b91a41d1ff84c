// The call tree of all of an event's samples, and the node that each sample ends at. Filters change
// only its values, so it is built again only when frames are hidden, merged or grouped.

import { homeOf } from "./entries.js";
import { NOT_INLINED } from "./profile.js";
import { valueIn } from "./samples.js";
import { functionsTo, stagesOf } from "./transforms.js";
import { Tree } from "./tree.js";

/** @typedef {import("./model.js").Model} Model */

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
 * Copies the paths of the leaves under their groups, and points the leaves there.
 * @type {(model: Model, plain: Tree, leaves: Int32Array) => Tree}
 */
const inGroups = (model, plain, leaves) => {
  const { ends } = model.event;
  const tree = new Tree(plain.length);
  const places = new Int32Array(plain.length);
  const placedUnder = new Int32Array(plain.length);
  /** @type {number[]} */
  const pending = [];
  ends.forEach((end, thread) => {
    const first = ends[thread - 1] ?? 0;
    const groupOf = first < end ? grouperOf(model, thread) : () => 0;
    /** @type {Map<number, number[]>} */
    const members = new Map();
    for (let i = first, last = -1, list = pending; i < end; i++) {
      const group = groupOf(i);
      if (group !== last) members.set((last = group), (list = members.get(group) ?? []));
      list.push(i);
    }
    for (const [group, list] of members) {
      const root = tree.child(0, group);
      for (const i of list) {
        let from = leaves[i];
        for (; from && placedUnder[from] !== root; from = plain.parent[from]) pending.push(from);
        let node = from ? places[from] : root;
        while ((from = pending.pop() ?? 0)) {
          node = places[from] = tree.child(node, plain.func[from]);
          tree.how[node] |= plain.how[from];
          placedUnder[from] = root;
        }
        leaves[i] = node;
      }
    }
  });
  return tree;
};

/** @param {Model} model */
export function buildShape(model) {
  const { stacks, samples } = model.event;
  const { stack, reason, waker } = samples;
  const plain = new Tree(stacks.caller.length);
  const places = placeStacks(model, plain);
  const leaves = new Int32Array(stack.length);
  for (let i = 0; i < stack.length; i++) {
    leaves[i] = places[stack[i]];
    if (!reason[i]) continue;
    leaves[i] = plain.child(leaves[i], model.entries.reasons[reason[i]]);
    if (waker[i] && model.state.wakers) leaves[i] = placeWaker(model, plain, leaves[i], waker[i]);
  }
  const tree = model.state.group ? inGroups(model, plain, leaves) : plain;
  return { tree, leaves, isOutermost: tree.markOutermost(model.functions.length) };
}
