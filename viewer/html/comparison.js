// How the two sides of a comparison differ under the reader's filters, by the terminal's tests and in its order.

import { chanceOfRuns, evidence, thresholdFor } from "./statistics.js";

const FEWEST_TESTED = 5;
const CHANCE_FOR_FUNCTIONS = 0.003;

/**
 * @typedef {{before: number, after: number, isNoise: boolean}} Shift as parts of a whole
 * @typedef {{func: number, self: Shift, total: Shift, blame: number, note: string}} Change
 */

/** @type {(shift: Shift) => number} */
const sizeOf = ({ before, after }) => Math.abs(after - before);

/** @type {(shift: Shift) => number} */
const realSizeOf = (shift) => (shift.isNoise ? -1 : sizeOf(shift));

export class Comparison {
  /**
   * @param {import("./model.js").Model} model
   * @param {import("./profile.js").Diff} diff
   */
  constructor(model, diff) {
    const { tree, state, event } = model;
    this.model = model;
    this.diff = diff;
    this.isAbsolute = state.measure ? state.measure === "amounts" : diff.isAbsolute;
    this.drawsBefore = state.side === "before";
    this.extents = state.swap ? [...diff.extents].reverse() : diff.extents;
    this.wholes = this.sides(tree.total[0], tree.other[0]);
    const all = model.remember("all", [], () => event.samples.value.reduce((a, b) => a + b, 0));
    this.ticksPerValue = event.independentSamples / (all || 1);
    this.threshold = 0;
    /** @type {Map<number, Change>} */
    this.changes = this.testFunctions();
    if (diff.runs[0] + diff.runs[1] > 2) this.testRuns();
  }

  /** Before and after, from the side that is drawn and the other. @type {(drawn: number, other: number) => number[]} */
  sides(drawn, other) {
    return this.drawsBefore ? [drawn, other] : [other, drawn];
  }

  /** @type {(a: number, b: number) => boolean} */
  isNoise(a, b) {
    const [first, second] = this.isAbsolute ? this.extents : this.wholes;
    if (this.diff.isExact) return a * second === b * first;
    const part = first / (first + second);
    const rest = this.isAbsolute ? 0 : evidence(first - a, second - b, part);
    return (
      (a + b) * this.ticksPerValue < FEWEST_TESTED ||
      !(2 * (evidence(a, b, part) + rest) * this.ticksPerValue > this.threshold ** 2)
    );
  }

  /** @type {(sides: number[]) => Shift} */
  shift([a, b]) {
    const { wholes, extents, isAbsolute } = this;
    return {
      before: a / wholes[0] || 0,
      after: isAbsolute
        ? (b * extents[0]) / extents[1] / (wholes[0] || wholes[1])
        : b / wholes[1] || 0,
      isNoise: this.isNoise(a, b),
    };
  }

  /** Of several runs, only whole functions are tested against their spread. @type {(tree: import("./tree.js").Tree, node: number) => Shift} */
  shiftOfNode(tree, node) {
    const shift = this.shift(this.sides(tree.total[node], tree.other[node]));
    if (this.diff.runs[0] + this.diff.runs[1] > 2)
      shift.isNoise ||= this.changes.get(tree.func[node])?.total.isNoise ?? true;
    return shift;
  }

  testFunctions() {
    const { model } = this;
    const [drawn, other] = [model.costs, model.costsOf(model.tree.otherSelf, model.tree.other)];
    const blames = new Map(this.diff.blames.map(({ name, percent }) => [name, percent]));
    const rows = model.listed(drawn.total.map((total, func) => total + other.total[func]));
    let tests = 1;
    for (const func of rows) {
      const [self, total] = [
        drawn.self[func] + other.self[func],
        drawn.total[func] + other.total[func],
      ];
      tests += Number(self * this.ticksPerValue >= FEWEST_TESTED);
      tests += Number(total !== self && total * this.ticksPerValue >= FEWEST_TESTED);
    }
    this.threshold = thresholdFor(tests);
    return new Map(
      rows.map((func) => {
        const total = this.shift(this.sides(drawn.total[func], other.total[func]));
        const self = this.shift(this.sides(drawn.self[func], other.self[func]));
        const blame = (blames.get(model.functions[func].name) ?? 0) * (model.state.swap ? -1 : 1);
        const note = !total.before ? "new" : !total.after ? "gone" : "";
        return [func, { func, self, total, blame, note }];
      }),
    );
  }

  /** The costs of each run. As shares, they are scaled to the mean of all the runs. */
  costsOfRuns() {
    const { model } = this;
    const { tree, classAmounts } = model;
    const { sample } = model.classes;
    const { run } = model.event.samples;
    const { leaves } = model.shape;
    const count = this.diff.runs[0] + this.diff.runs[1];
    const selves = Array.from({ length: count }, () => new Float64Array(tree.length));
    for (let id = 0; id < leaves.length; id++)
      selves[run[sample[id]]][leaves[id]] += classAmounts[id];
    return selves.map((self) => {
      const total = new Float64Array(tree.length);
      tree.sumUp(self, total);
      const scale = this.isAbsolute
        ? 1
        : (this.wholes[0] + this.wholes[1]) / count / (total[0] || 1);
      return { ...model.costsOf(self, total), scale };
    });
  }

  testRuns() {
    const costs = this.costsOfRuns();
    const step = this.ticksPerValue && 1 / this.ticksPerValue;
    const changes = [...this.changes.values()];
    const sum = changes.reduce(
      (all, { self, total }) => all + self.before + self.after + total.before + total.after,
      0,
    );
    for (const change of changes) {
      for (const which of /** @type {const} */ (["self", "total"])) {
        const runs = costs.map((cost) => cost[which][change.func] * cost.scale);
        const shift = change[which];
        const chance = chanceOfRuns([runs.splice(0, this.diff.runs[0]), runs], step);
        shift.isNoise = !(chance < (CHANCE_FOR_FUNCTIONS * (shift.before + shift.after)) / sum);
      }
    }
  }

  /** Those to blame come first, and then the other real changes. @param {string} rank */
  ranked(rank) {
    const isWhole = !this.model.isFiltered;
    /** @type {(change: Change) => number[]} */
    const keysOf = ({ self, total, blame }) => {
      const own = isWhole || !self.isNoise || !total.isNoise ? blame : 0;
      const bySelf = [
        Math.max(own, 0),
        -own,
        realSizeOf(self),
        realSizeOf(total),
        sizeOf(self),
        sizeOf(total),
      ];
      return rank === "total" ? [Number(!total.isNoise), sizeOf(total), ...bySelf] : bySelf;
    };
    return [...this.changes.values()]
      .map((change) => ({ change, keys: keysOf(change) }))
      .sort((a, b) => {
        const at = a.keys.findIndex((key, i) => key !== b.keys[i]);
        return at < 0 ? 0 : b.keys[at] - a.keys[at];
      })
      .map(({ change }) => change);
  }
}
