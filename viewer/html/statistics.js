// The tests of src/profile/changes.c, diff.c and spread.c, which explain them.
// tests/e2e/viewer_cases.json holds the two languages to the same answers.

const FALSE_ALARMS = 0.01;
const MOST_SAMPLING_VARIANCE = 16;
const LEAST_RELATIVE_DEVIATION = 0.005;

/** Half of the G statistic, for two counts of which the first should be this part. @type {(a: number, b: number, part: number) => number} */
export const evidence = (a, b, part) =>
  (a > 0 ? a * Math.log(a / ((a + b) * part)) : 0) +
  (b > 0 ? b * Math.log(b / ((a + b) * (1 - part))) : 0);

/** Both tails of the normal distribution, by Laplace's continued fraction. @param {number} z at least 2 */
function normalTails(z) {
  let fraction = z;
  for (let n = 100; n > 0; n--) fraction = z + n / fraction;
  return (Math.sqrt(2 / Math.PI) * Math.exp((-z * z) / 2)) / fraction;
}

/** In standard deviations. @param {number} tests */
export function thresholdFor(tests) {
  let [low, high] = [2, 40];
  for (let i = 0; i < 50; i++) {
    const middle = (low + high) / 2;
    if (normalTails(middle) * tests > FALSE_ALARMS) low = middle;
    else high = middle;
  }
  return high;
}

/** @type {(t: number, freedom: number) => number} */
const studentTails = (t, freedom) => {
  const angle = Math.atan(t / Math.sqrt(freedom));
  let [term, sum] = [freedom % 2 ? Math.cos(angle) : 1, 0];
  for (let power = freedom % 2; power + 2 <= freedom; power += 2) {
    sum += term;
    term *= (Math.cos(angle) ** 2 * (power + 1)) / (power + 2);
  }
  return (
    1 - (freedom % 2 ? (2 / Math.PI) * (angle + Math.sin(angle) * sum) : Math.sin(angle) * sum)
  );
};

/**
 * The chance of so large a difference between runs of the same work.
 * @type {(sides: number[][], step: number) => number}
 */
export const chanceOfRuns = (sides, step) => {
  const means = sides.map((runs) => runs.reduce((sum, run) => sum + run, 0) / runs.length);
  const squares = sides
    .flatMap((runs, side) => runs.map((run) => (run - means[side]) ** 2))
    .reduce((sum, square) => sum + square, 0);
  const [freedom, mean] = [sides[0].length + sides[1].length - 2, (means[0] + means[1]) / 2];
  const least =
    step &&
    step * Math.min(Math.max(mean, step), MOST_SAMPLING_VARIANCE * step) +
      (LEAST_RELATIVE_DEVIATION * mean) ** 2;
  const variance = Math.max(squares / freedom, least);
  const error = Math.sqrt(variance / sides[0].length + variance / sides[1].length);
  const difference = Math.abs(means[1] - means[0]);
  return error ? studentTails(difference / error, freedom) : Number(!difference);
};
