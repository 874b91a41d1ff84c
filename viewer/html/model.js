// The profile as the reader's choices narrow it. Each result is kept until a choice that it depends on changes.

import { bottomUp } from "./branches.js";
import { classesOf } from "./classes.js";
import { Comparison } from "./comparison.js";
import { Entries } from "./entries.js";
import { IN_PLUMBING } from "./profile.js";
import { amountsOf, chooseSamples } from "./samples.js";
import { groupedShape, plainShape } from "./shape.js";
import { inTimeOrder } from "./time_order.js";
import { functionsTo } from "./transforms.js";

/**
 * What each view is given. See Address.set() for the gesture.
 * @typedef {{model: Model, set: (changes: Partial<import("./state.js").State>, gesture?: string) => void}} App
 */

// These two run over millions of nodes, and engines compile them best as small functions of their own.

/** @type {(tree: import("./tree.js").Tree, values: Float64Array, sums: Float64Array, firstReason: number, lastReason: number) => void} */
const addSelves = ({ func, parent, length }, values, sums, firstReason, lastReason) => {
  for (let node = 1; node < length; node++) {
    if (values[node] === 0) continue;
    const own = func[node];
    sums[own >= firstReason && own <= lastReason ? func[parent[node]] : own] += values[node];
  }
};

/** @type {(shape: import("./shape.js").Shape, values: Float64Array, sums: Float64Array) => void} */
const addTotals = ({ tree: { func, length }, isOutermost }, values, sums) => {
  for (let node = 1; node < length; node++) sums[func[node]] += values[node] * isOutermost[node];
};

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
    this.entries = new Entries(profile);
    this.functions = this.entries.list;
    /** @type {(thread: import("./profile.js").Profile["threads"][0]) => string} */
    const identity = ({ pid, tid, name }) => `${pid} ${tid || name}`;
    const lasts = new Map(profile.threads.map((thread, index) => [identity(thread), index]));
    /** A thread has a row for each name that it had. Its track is the last of them. */
    this.tracks = profile.threads.map((thread) => lasts.get(identity(thread)) ?? 0);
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

  /** In microseconds. It is empty if it ends before it starts. */
  get range() {
    const from = Math.max(Math.round(Number(this.state.from) * 1e6) || 0, 0);
    const to = this.state.to ? Math.round(Number(this.state.to) * 1e6) : Infinity;
    return { from, to: Math.max(from, to) || from };
  }

  /** In microseconds within each second. */
  get band() {
    const [from, to] = this.state.band.split("-").map((text) => Number(text) * 1e3);
    return from >= 0 && from < to && to <= 1e6 ? { from, to } : { from: 0, to: 1e6 };
  }

  /** What chooses samples, apart from their times. */
  get sampleInputs() {
    const { label, thread, states, wait, steps } = this.state;
    return [this.event.name, label, thread, states, wait, steps.match(/(focus|drop):\w*/g)];
  }

  get amountInputs() {
    const { from, to, band } = this.state;
    return [this.sampleInputs, from, to, band];
  }

  /** What shapes the tree, apart from its groups. */
  get plainInputs() {
    const { hide, plumbing, lines, wakers, steps } = this.state;
    return [this.event.name, hide, plumbing, lines, wakers, steps];
  }

  get shapeInputs() {
    return [this.plainInputs, this.state.group];
  }

  get treeInputs() {
    return [this.amountInputs, this.shapeInputs, this.state.side, this.state.swap];
  }

  /** Whether any sample is left out. */
  get isFiltered() {
    const { label, thread, states, wait, from, to, band, steps } = this.state;
    return !!(label || thread || wait || from || to || band || steps) || states !== "all";
  }

  get threads() {
    const { thread } = this.state;
    const { threads } = this.profile;
    return [...threads.keys()].filter(
      (index) => !thread || thread === `#${this.tracks[index]}` || thread === threads[index].name,
    );
  }

  /** @param {number} thread */
  trackName(thread) {
    const { name, tid } = this.profile.threads[this.tracks[thread]];
    return tid ? `${name} (${tid})` : name || "[unknown]";
  }

  get chosen() {
    return this.remember("chosen", this.sampleInputs, () => chooseSamples(this, this.event));
  }

  get amounts() {
    return this.remember("amounts", this.amountInputs, () => amountsOf(this));
  }

  get classes() {
    return this.remember("classes", [this.event.name], () => classesOf(this.event));
  }

  /** What the chosen samples add up to, by their classes. */
  get classAmounts() {
    return this.remember("class amounts", this.amountInputs, () => {
      const { amounts, classes } = this;
      const sums = new Float64Array(classes.sample.length);
      for (let i = 0; i < amounts.length; i++) sums[classes.of[i]] += amounts[i];
      return sums;
    });
  }

  /** The same by their stacks. */
  get stackAmounts() {
    return this.remember("stacks", this.amountInputs, () => {
      const { classAmounts } = this;
      const { stack } = this.classes;
      const sums = new Float64Array(this.event.stacks.caller.length);
      for (let id = 0; id < stack.length; id++) sums[stack[id]] += classAmounts[id];
      return sums;
    });
  }

  /** For each track, how busy it was. Running counts for far more than waiting, and that than being idle. */
  get trackCosts() {
    return this.remember("track costs", this.amountInputs, () => {
      const { amounts, tracks } = this;
      const { ends } = this.event;
      const { reason } = this.event.samples;
      const factors = this.profile.palette.reasons.map(({ name }, index) =>
        name === "idle" ? 1e-9 : index ? 1e-4 : 1,
      );
      const costs = new Float64Array(tracks.length);
      ends.forEach((end, thread) => {
        for (let i = ends[thread - 1] ?? 0; i < end; i++)
          costs[tracks[thread]] += amounts[i] * factors[reason[i]];
      });
      return costs;
    });
  }

  /** The reasons that the event has waits for. */
  get reasons() {
    return this.remember("reasons", [this.event.name], () => {
      const present = new Set(this.event.columns.has("reason") ? this.event.samples.reason : []);
      return this.profile.palette.reasons.filter((_, index) => index && present.has(index));
    });
  }

  /** How long a sample is in microseconds, where time is counted in samples; otherwise 0. */
  get tick() {
    return this.event.unit === "samples" ? this.event.nanoseconds / 1e3 : 0;
  }

  /** @param {number} stack for which it gives the names that are shown, innermost first */
  namesOn(stack, withKernel = false) {
    const { frame, caller } = this.event.stacks;
    const names = [];
    for (; stack; stack = caller[stack]) {
      const entry = this.frameEntries[frame[stack]];
      const { name, kind } = this.functions[entry];
      if (entry && (withKernel || kind !== "kernel")) names.push(name);
    }
    return names;
  }

  /** For each frame, the entry that it is shown as, or 0. */
  get frameEntries() {
    const { hide, plumbing, lines, steps } = this.state;
    return this.remember("frames", [hide, plumbing, lines, steps], () => {
      const hidden = hide.split(",");
      const showsPlumbing = this.profile.showsPlumbing !== !!plumbing;
      const isShown = this.profile.functions.map(
        (func) => !hidden.includes(func.kind) && (showsPlumbing || !func.plumbing),
      );
      for (const func of functionsTo(this, "merge")) isShown[func] = false;
      const { func, how } = this.profile.frames;
      return new Int32Array(func.length).map((_, frame) => {
        if (!isShown[func[frame]] || (!showsPlumbing && how[frame] & IN_PLUMBING)) return 0;
        return lines ? this.entries.lineOf(frame) : func[frame];
      });
    });
  }

  /**
   * Shapes are the dearest to build, so the one before is kept for Back.
   * @param {string} name
   * @param {unknown[]} inputs
   * @param {() => import("./shape.js").Shape} build
   */
  rememberShape(name, inputs, build) {
    return this.remember(name, inputs, () => {
      const [last, earlier] = [name, `earlier ${name}`].map((key) => this.results.get(key));
      if (last) this.results.set(`earlier ${name}`, last);
      return earlier?.key === JSON.stringify(inputs)
        ? /** @type {ReturnType<typeof build>} */ (earlier.value)
        : build();
    });
  }

  get shape() {
    const plain = () => this.rememberShape("shape", this.plainInputs, () => plainShape(this));
    return this.state.group
      ? this.rememberShape("grouped shape", this.shapeInputs, () => groupedShape(this, plain()))
      : plain();
  }

  get tree() {
    const { tree, leaves } = this.shape;
    return this.remember("tree", this.treeInputs, () => {
      const { classAmounts } = this;
      const self = tree.self.fill(0, 0, tree.length);
      if (!this.profile.diff) {
        for (let id = 0; id < leaves.length; id++) self[leaves[id]] += classAmounts[id];
        return tree.sumUp();
      }
      const { sample } = this.classes;
      const { run } = this.event.samples;
      const [firstAfter] = this.profile.diff.runs;
      const drawsAfter = (this.state.side === "before") === !!this.state.swap;
      const other = tree.otherSelf.fill(0, 0, tree.length);
      for (let id = 0; id < leaves.length; id++)
        (run[sample[id]] >= firstAfter === drawsAfter ? self : other)[leaves[id]] +=
          classAmounts[id];
      return tree.sumUp().sumUp(other, tree.other);
    });
  }

  /** The entries of the zoom's path that are still shown. */
  get zoomPath() {
    const { tree, entries } = this;
    const path = this.state.zoom.split(".").map((key) => tree && entries.idOf(key));
    return path.filter((func) => func && this.costs.total[func]);
  }

  get isInTimeOrder() {
    return this.state.order === "time" && this.profile.duration > 0;
  }

  get timeOrder() {
    return this.remember("time order", this.treeInputs, () => inTimeOrder(this));
  }

  get flameTree() {
    if (this.isInTimeOrder) return this.timeOrder.tree;
    if (this.state.order !== "bottom-up") return this.tree;
    return this.remember("bottom-up", [this.treeInputs, this.state.zoom], () =>
      bottomUp(this.tree, this.zoomPath),
    );
  }

  /** The node that fills the width. Frames that were hidden when it was chosen may lie along its path. */
  get zoom() {
    return this.remember("zoom", [this.treeInputs, this.state.order, this.state.zoom], () => {
      const tree = this.flameTree;
      let node = 0;
      for (const func of this.isInTimeOrder ? [] : this.zoomPath) {
        const child = tree.children(node).find((each) => tree.func[each] === func);
        const found =
          child && tree.total[child] ? [child] : tree.outermost(node, (each) => each === func);
        const widest = found.reduce((a, b) => (tree.total[b] > tree.total[a] ? b : a), found[0]);
        if (tree.total[widest]) node = widest;
      }
      return node;
    });
  }

  /**
   * By entry, from values of the tree's nodes. A wait's time is its function's own.
   * @param {Float64Array} selves
   * @param {Float64Array} totals
   */
  costsOf(selves, totals) {
    const { reasons } = this.entries;
    const [self, total] = [0, 1].map(() => new Float64Array(this.functions.length));
    addSelves(this.shape.tree, selves, self, reasons[0], reasons[reasons.length - 1]);
    addTotals(this.shape, totals, total);
    return { self, total };
  }

  get costs() {
    const { self, total } = this.tree;
    return this.remember("costs", this.treeInputs, () => this.costsOf(self, total));
  }

  /** The functions or lines that have any of those values. @param {Float64Array} values */
  listed(values) {
    const ids = [];
    for (let id = 1; id < values.length; id++) {
      if (values[id] && !this.functions[id].filter) ids.push(id);
    }
    return ids;
  }

  /** Null unless the profile is two that are compared. */
  get comparison() {
    const { diff } = this.profile;
    return this.remember(
      "comparison",
      [this.treeInputs, this.state.measure],
      () => diff && new Comparison(this, diff),
    );
  }

  /** For each entry, whether the search finds it. */
  get matches() {
    const { search } = this.state;
    return this.remember("search", [search, this.shape && this.functions.length], () => {
      const { isFound } = searchFor(search);
      return new Uint8Array(this.functions.length).map((_, id) => {
        const { name, full } = this.functions[id];
        return Number(!!search && !!id && (isFound(name) || (!!full && isFound(full))));
      });
    });
  }

  /** The kinds that can be switched off. */
  get kinds() {
    return this.remember("kinds", [], () => {
      const present = new Set(this.profile.functions.slice(1).map((func) => func.kind));
      const { kinds } = this.profile.palette;
      return Object.keys(kinds).filter((kind) => kinds[kind].canHide && present.has(kind));
    });
  }
}

/**
 * A search is a regular expression, in which a capital letter makes case matter. One that is none is taken as plain text.
 * @param {string} text
 */
export function searchFor(text) {
  const flags = /[A-Z]/.test(text.replace(/\\./g, "")) ? "" : "i";
  let [pattern, isValid] = [new RegExp(text.replace(/\W/g, "\\$&"), flags), true];
  try {
    pattern = new RegExp(text, flags);
  } catch {
    isValid = false;
  }
  return {
    isValid,
    isFound: (/** @type {string} */ name) => pattern.test(name) || name.includes(text),
  };
}
