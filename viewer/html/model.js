// The profile as the reader's choices narrow it. Each result is kept until a choice that it depends on changes.

import { IN_PLUMBING } from "./profile.js";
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
    this.firstThread = this.firstState + profile.palette.reasons.length;
    /** @type {import("./profile.js").Func[]} */
    this.functions = profile.functions.concat(
      profile.palette.reasons.map(({ name, colour }) => ({
        name: `[wait: ${name}]`,
        kind: "blocked",
        colour,
      })),
      profile.threads.map(({ name, tid }) => ({
        name: tid && !profile.diff ? `${name} (${tid})` : name,
        kind: "thread",
      })),
    );
    this.functions[0] = { name: "all", kind: "thread" };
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

  /** The one event that every view shows. */
  get event() {
    const { events } = this.profile;
    return events.find(({ name }) => name === this.state.event) ?? events[0];
  }

  /** In microseconds. */
  get range() {
    const from = Math.max(Math.round(Number(this.state.from) * 1e6) || 0, 0);
    return { from, to: Math.max(from, Math.round(Number(this.state.to) * 1e6) || Infinity) };
  }

  /** What chooses samples, apart from their times. */
  get sampleInputs() {
    const { event, label, thread, states, wait } = this.state;
    return [event, label, thread, states, wait];
  }

  get treeInputs() {
    const { from, to, split, hide, plumbing, side } = this.state;
    return [this.sampleInputs, from, to, split, hide, plumbing, side];
  }

  get threads() {
    const { thread } = this.state;
    const { threads } = this.profile;
    return [...threads.keys()].filter(
      (index) => !thread || thread === `#${index}` || thread === threads[index].name,
    );
  }

  /** Gives what tells whether a sample has a chosen reason, and the chosen label. */
  get chooser() {
    const { reason, labels } = this.event.samples;
    const { label, states, wait } = this.state;
    const reasons = this.profile.palette.reasons.map(
      ({ name }, index) =>
        (states === "all" || (states === "cpu") === !index) &&
        (!wait || (wait === "-idle" ? name !== "idle" : name === wait)),
    );
    const sets = this.remember("label", [label], () =>
      this.profile.labels.map((set) => set.includes(label)),
    );
    return (/** @type {number} */ sample) =>
      reasons[reason[sample]] && (!label || sets[labels?.[sample] ?? 0]);
  }

  /**
   * Visits the thread's chosen samples. A long wait counts for its part within the range,
   * rounded as in src/profile/filter.c.
   * @param {number} thread
   * @param {(stack: number, value: number, reason: number) => void} visit
   */
  eachSample(thread, visit) {
    const { time, span, stack, value, reason } = this.event.samples;
    const { ends } = this.event;
    const { from, to } = this.range;
    const isChosen = this.chooser;
    for (let i = ends[thread - 1] ?? 0, end = ends[thread]; i < end && time[i] < to; i++) {
      const part = span[i]
        ? (Math.min(time[i] + span[i], to) - Math.max(time[i], from)) / span[i]
        : Number(time[i] >= from);
      const own = Math.round(value[i] * part);
      if (own > 0 && isChosen(i)) visit(stack[i], own, reason[i]);
    }
  }

  /** The reasons that the event has waits for. */
  get reasons() {
    return this.remember("reasons", [this.state.event], () => {
      const present = new Set(this.event.samples.reason);
      return this.profile.palette.reasons.filter((_, index) => index && present.has(index));
    });
  }

  /** How long a sample is in microseconds, where waits are counted in samples; otherwise 0. */
  get tick() {
    const { unit, summary } = this.event;
    return unit === "samples" && summary?.frequency_hz && this.reasons.length
      ? 1e6 / summary.frequency_hz
      : 0;
  }

  /** @param {number} stack for which it gives the names that are shown, innermost first */
  namesOn(stack, withKernel = false) {
    const { frame, caller } = this.event.stacks;
    const { shown } = this;
    const names = [];
    for (; stack; stack = caller[stack]) {
      const { name, kind } = this.functions[this.profile.frames.func[frame[stack]]];
      if (shown[frame[stack]] && (withKernel || kind !== "kernel")) names.push(name);
    }
    return names;
  }

  /** For each frame, whether it is shown. */
  get shown() {
    return this.remember("shown", [this.state.hide, this.state.plumbing], () => {
      const hidden = this.state.hide.split(",");
      const plumbing = this.profile.showsPlumbing !== !!this.state.plumbing;
      const funcs = this.functions.map(
        (func) => !hidden.includes(func.kind) && (plumbing || !func.plumbing),
      );
      const { func, how } = this.profile.frames;
      return new Uint8Array(func.length).map((_, frame) =>
        Number(funcs[func[frame]] && (plumbing || !(how[frame] & IN_PLUMBING))),
      );
    });
  }

  get tree() {
    return this.remember("tree", this.treeInputs, () => this.buildTree());
  }

  buildTree() {
    const { frames, threads, diff } = this.profile;
    const { stacks } = this.event;
    const { shown } = this;
    const tree = new Tree(stacks.caller.length);
    const places = new Int32Array(stacks.caller.length);
    const placedUnder = new Int32Array(stacks.caller.length).fill(-1);
    /** @type {number[]} */
    const pending = [];
    for (const thread of this.threads) {
      const isDrawn = !diff || threads[thread].isBefore === (this.state.side === "before");
      let root = -1;
      this.eachSample(thread, (stack, value, reason) => {
        if (root < 0)
          root = this.state.split === "apart" ? tree.child(0, this.threadFuncs[thread]) : 0;
        for (; stack && placedUnder[stack] !== root; stack = stacks.caller[stack])
          pending.push(stack);
        let node = stack ? places[stack] : root;
        while ((stack = pending.pop() ?? 0)) {
          const frame = stacks.frame[stack];
          if (shown[frame]) {
            node = tree.child(node, frames.func[frame]);
            tree.how[node] |= frames.how[frame] | (frames.how[frame] & 1 ? 0 : NOT_INLINED);
          }
          places[stack] = node;
          placedUnder[stack] = root;
        }
        if (reason) node = tree.child(node, this.firstState + reason);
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
   * tests/e2e/viewer_cases.json holds the two to the same answers, as it does for trees and ranges.
   * @param {Tree} tree
   */
  comparer(tree) {
    const {
      exact = false,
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
        after: b / ((absolute && wholeA) || wholeB) || 0,
        isNoise: exact
          ? absolute
            ? a === b
            : a * wholeB === b * wholeA
          : (a + b) * ticks_per_value < fewest_ticks ||
            !(2 * sum * ticks_per_value > threshold ** 2),
      };
    };
  }
}
