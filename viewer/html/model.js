// The profile as the reader's choices narrow it. Each result is kept until a choice that it depends on changes.

import { STATE_NAMES } from "./profile.js";
import { Tree } from "./tree.js";

export const NOT_INLINED = 128;

/**
 * What each view is given.
 * @typedef {{model: Model, set: (changes: Partial<import("./state.js").State>) => void}} App
 */

export class Model {
  /**
   * @param {import("./profile.js").Profile} profile
   * @param {import("./state.js").State} state
   */
  constructor(profile, state) {
    this.profile = profile;
    this.state = state;
    /** @type {Map<string, {key: string, value: unknown}>} */
    this.results = new Map();
    this.firstState = profile.functions.length;
    this.firstThread = this.firstState + STATE_NAMES.length;
    /** @type {import("./profile.js").Func[]} */
    this.functions = profile.functions.concat(
      STATE_NAMES.map((name, index) => ({ name: `[${name}]`, kind: index ? name : "thread" })),
      profile.threads.map(({ name, tid }) => ({
        name: tid && !profile.diff ? `${name} (${tid})` : name,
        kind: "thread",
      })),
    );
    this.functions[0] = { name: "all", kind: "thread" };
    /** Where each thread's samples begin, and one more for the end. */
    this.starts = [0];
    for (const { count } of profile.threads)
      this.starts.push(this.starts[this.starts.length - 1] + count);
    /** @type {Map<string, number>} */
    const firsts = new Map();
    this.threadFuncs = profile.threads.map((_, index) => {
      const { name } = this.functions[this.firstThread + index];
      const func = firsts.get(name) ?? this.firstThread + index;
      firsts.set(name, func);
      return func;
    });
  }

  /**
   * @template T
   * @param {string} name
   * @param {unknown[]} inputs
   * @param {() => T} compute
   * @returns {T}
   */
  remember(name, inputs, compute) {
    const key = JSON.stringify(inputs);
    if (this.results.get(name)?.key !== key) this.results.set(name, { key, value: compute() });
    return /** @type {T} */ (this.results.get(name)?.value);
  }

  /** In microseconds. */
  get range() {
    const from = Math.max(Math.round(Number(this.state.from) * 1e6) || 0, 0);
    return { from, to: Math.max(from, Math.round(Number(this.state.to) * 1e6) || Infinity) };
  }

  get treeInputs() {
    const { from, to, states, thread, split, hide, plumbing, side } = this.state;
    return [from, to, states, thread, split, hide, plumbing, side];
  }

  get threads() {
    const { thread } = this.state;
    const { threads } = this.profile;
    return [...threads.keys()].filter(
      (index) => !thread || thread === `#${index}` || thread === threads[index].name,
    );
  }

  /** For each state, whether it is chosen. */
  get states() {
    return STATE_NAMES.map(
      (_, index) => this.state.states === "all" || (this.state.states === "cpu") === !index,
    );
  }

  /**
   * Visits the thread's chosen samples. A long wait counts for its part within the range.
   * @param {number} thread
   * @param {(stack: number, value: number, state: number) => void} visit
   */
  eachSample(thread, visit) {
    const { time, span, stack, value, state } = this.profile.samples;
    const { from, to } = this.range;
    const { states } = this;
    for (let i = this.starts[thread], end = this.starts[thread + 1]; i < end && time[i] < to; i++) {
      const part = span[i]
        ? (Math.min(time[i] + span[i], to) - Math.max(time[i], from)) / span[i]
        : Number(time[i] >= from);
      if (part > 0 && states[state[i]]) visit(stack[i], value[i] * part, state[i]);
    }
  }

  /** For each function, whether it is shown. */
  get shown() {
    return this.remember("shown", [this.state.hide, this.state.plumbing], () => {
      const hidden = this.state.hide.split(",");
      const plumbing = this.profile.showsPlumbing !== !!this.state.plumbing;
      return Uint8Array.from(this.functions, (func) =>
        Number(!hidden.includes(func.kind) && (plumbing || !func.plumbing)),
      );
    });
  }

  get tree() {
    return this.remember("tree", this.treeInputs, () => this.buildTree());
  }

  buildTree() {
    const { stacks, frames, threads, diff } = this.profile;
    const { shown } = this;
    const tree = new Tree(stacks.caller.length);
    const places = new Int32Array(stacks.caller.length);
    const placedUnder = new Int32Array(stacks.caller.length).fill(-1);
    /** @type {number[]} */
    const pending = [];
    for (const thread of this.threads) {
      const isDrawn = !diff || threads[thread].isBefore === (this.state.side === "before");
      let root = -1;
      this.eachSample(thread, (stack, value, state) => {
        if (root < 0)
          root = this.state.split === "apart" ? tree.child(0, this.threadFuncs[thread]) : 0;
        for (; stack && placedUnder[stack] !== root; stack = stacks.caller[stack])
          pending.push(stack);
        let node = stack ? places[stack] : root;
        while ((stack = pending.pop() ?? 0)) {
          const frame = stacks.frame[stack];
          if (shown[frames.func[frame]]) {
            node = tree.child(node, frames.func[frame]);
            tree.how[node] |= frames.how[frame] | (frames.how[frame] & 1 ? 0 : NOT_INLINED);
          }
          places[stack] = node;
          placedUnder[stack] = root;
        }
        if (state) node = tree.child(node, this.firstState + state);
        (isDrawn ? tree.self : tree.other)[node] += value;
      });
    }
    return tree.sumUp();
  }

  get flameTree() {
    if (this.state.order !== "bottom-up") return this.tree;
    return this.remember("inverted", this.treeInputs, () => this.tree.inverted());
  }

  /** The deepest node of the zoom's path that the flame graph has. */
  get zoom() {
    const tree = this.flameTree;
    let node = 0;
    for (const func of this.state.zoom ? this.state.zoom.split(".") : []) {
      const child = tree.find(node, parseInt(func, 36));
      if (child && tree.total[child]) node = child;
    }
    return node;
  }

  get costs() {
    return this.remember("costs", this.treeInputs, () =>
      this.tree.byFunction(
        this.functions.length,
        (func) => func >= this.firstState && func < this.firstThread,
      ),
    );
  }

  /** The one that was picked, or else the hottest that `fits`. */
  chosenFunction(fits = (/** @type {number} */ func) => func > 0) {
    const picked = Number(this.state.func);
    if (Number.isInteger(picked) && picked > 0 && picked < this.firstState) return picked;
    const { self, total } = this.costs;
    let best = 0;
    for (let func = 1; func < this.firstState; func++) {
      if (total[func] && fits(func) && (!best || self[func] > self[best])) best = func;
    }
    return best;
  }

  /** For each function, whether the search finds it. A capital letter makes case matter. */
  get matches() {
    const { search } = this.state;
    return this.remember("search", [search], () => {
      const flags = /[A-Z]/.test(search.replace(/\\./g, "")) ? "" : "i";
      let pattern;
      try {
        pattern = new RegExp(search, flags);
      } catch {
        pattern = new RegExp(search.replace(/\W/g, "\\$&"), flags);
      }
      const isFound = (/** @type {string} */ name) => pattern.test(name) || name.includes(search);
      return Uint8Array.from(this.functions, ({ name }, id) =>
        Number(!!search && !!id && isFound(name)),
      );
    });
  }

  /** The kinds that can be switched off. */
  get kinds() {
    return this.remember("kinds", [], () => {
      const present = new Set(this.functions.map((func) => func.kind));
      const { kinds } = this.profile.palette;
      return Object.keys(kinds).filter((kind) => kinds[kind].canHide && present.has(kind));
    });
  }

  /**
   * Gives what tells how a node differs between the two sides of a comparison, by the test of src/profile/diff.c.
   * @param {Tree} tree
   */
  comparer(tree) {
    const {
      absolute = false,
      threshold = 0,
      ticks_per_value = 1,
      fewest_ticks = 0,
    } = this.profile.diff ?? {};
    /** @type {(of: Tree, node: number) => number[]} */
    const sides = (of, node) =>
      this.state.side === "before"
        ? [of.total[node], of.other[node]]
        : [of.other[node], of.total[node]];
    const [wholeA, wholeB] = sides(this.tree, 0);
    const expected = absolute ? 0.5 : wholeA / (wholeA + wholeB);
    /** @type {(count: number, mean: number) => number} */
    const term = (count, mean) => (count > 0 ? count * Math.log(count / mean) : 0);
    /** @type {(a: number, b: number) => number} */
    const evidence = (a, b) => term(a, (a + b) * expected) + term(b, (a + b) * (1 - expected));
    return (/** @type {number} */ node) => {
      const [a, b] = sides(tree, node);
      const sum = evidence(a, b) + (absolute ? 0 : evidence(wholeA - a, wholeB - b));
      return {
        before: a / wholeA || 0,
        after: b / (absolute ? wholeA : wholeB) || 0,
        isNoise:
          (a + b) * ticks_per_value < fewest_ticks || !(2 * sum * ticks_per_value > threshold ** 2),
      };
    };
  }
}
