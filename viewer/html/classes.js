// Samples that differ only in their times end at one node of any tree, so trees are built from
// such classes, which are far fewer. They are in the order of their stacks, as the nodes will be.

/**
 * @typedef {object} Classes
 * @property {Int32Array} of each sample's class
 * @property {Int32Array} sample one of each class
 * @property {Int32Array} stack of each class
 * @property {Int32Array} thread of each class
 */

/**
 * The samples by stack, and then as they were.
 * @param {import("./profile.js").Metric} event
 */
function byStack({ samples: { stack }, stacks }) {
  const starts = new Int32Array(stacks.caller.length + 1);
  const sorted = new Int32Array(stack.length);
  for (let i = 0; i < stack.length; i++) starts[stack[i] + 1]++;
  for (let i = 1; i < starts.length; i++) starts[i] += starts[i - 1];
  for (let i = 0; i < stack.length; i++) sorted[starts[stack[i]]++] = i;
  return { sorted, ends: starts };
}

/**
 * Two classes can be alike, where others come between them.
 * @type {(event: import("./profile.js").Metric) => Classes}
 */
export const classesOf = (event) => {
  const { sorted, ends } = byStack(event);
  const columns = /** @type {const} */ (["reason", "waker", "labels", "run"])
    .filter((name) => event.columns.has(name))
    .map((name) => event.samples[name]);
  const [of, sample, stack, thread] = [0, 1, 2, 3].map(() => new Int32Array(sorted.length));
  // Until a sample has its class, this is its thread.
  event.ends.forEach((end, own) => of.fill(own, event.ends[own - 1] ?? 0, end));
  let count = 0;
  for (let own = 0, at = 0; at < sorted.length; own++) {
    for (const first = count; at < ends[own]; at++) {
      const i = sorted[at];
      let isLikeLast = count > first && thread[count - 1] === of[i];
      for (const column of columns) isLikeLast &&= column[i] === column[sample[count - 1]];
      if (!isLikeLast) {
        sample[count] = i;
        stack[count] = own;
        thread[count++] = of[i];
      }
      of[i] = count - 1;
    }
  }
  return {
    of,
    sample: sample.slice(0, count),
    stack: stack.slice(0, count),
    thread: thread.slice(0, count),
  };
};
