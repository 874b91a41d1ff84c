// Amounts as people write them, and as src/base/text.c does.

/** @type {(value: number) => string} */
export const grouped = (value) => Math.round(value).toLocaleString("en-US");

/** @type {(value: number, units: string[], step: number) => string} */
const inLargestUnit = (value, units, step) => {
  let unit = 0;
  for (; value >= step - 0.5 && unit + 1 < units.length; value /= step) unit++;
  return `${value.toFixed(unit && Number(value < 9.995) + Number(value < 99.95))} ${units[unit]}`;
};

/** @type {(count: number) => string} */
export const bytes = (count) =>
  inLargestUnit(count, ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"], 1024);

/** @type {(microseconds: number) => string} */
export const duration = (microseconds) =>
  inLargestUnit(microseconds * 1e3, ["ns", "µs", "ms", "s"], 1000);

/** @type {(count: number, plural: string) => string} */
export const counted = (count, plural) =>
  `${grouped(count)} ${Math.round(count) === 1 ? plural.replace(/(?<=ss|ch)es$|s$/, "") : plural}`;

/**
 * A value of the event's, in time or in bytes where it is either.
 * @type {(value: number, event: import("./profile.js").Metric) => string}
 */
export const amount = (value, { nanoseconds, unit }) =>
  nanoseconds
    ? duration((value * nanoseconds) / 1e3)
    : unit === "bytes"
      ? bytes(value)
      : counted(value, unit);

/**
 * The same, with the samples that a time stands for.
 * @type {(value: number, event: import("./profile.js").Metric) => string}
 */
export const wholeAmount = (value, event) =>
  event.nanoseconds && event.unit === "samples"
    ? `${amount(value, event)}, ${counted(value, "samples")}`
    : amount(value, event);

/** @type {(part: number, whole: number) => string} */
export const percent = (part, whole) => `${(whole ? (100 * part) / whole : 0).toFixed(2)}%`;

/** @type {(fraction: number) => string} */
export const points = (fraction) =>
  `${fraction < 0 ? "−" : "+"}${Math.abs(100 * fraction).toFixed(2)}`;

/** @type {(path: string) => string} */
export const baseName = (path) => path.slice(path.lastIndexOf("/") + 1);
