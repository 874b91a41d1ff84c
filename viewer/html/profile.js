// The profile, as src/draw/html.c writes it. Row 0 of the functions, files, frames, stacks and labels means none.

/**
 * @typedef {{name: string, kind: string, shade?: number, colour?: string, place?: string, plumbing?: boolean}} Func
 * @typedef {{path: string, lines?: Record<string, string>, changed?: boolean}} Source
 * @typedef {{before: number, after: number, change: number, is_noise: boolean}} Shift in percent
 * @typedef {{name: string, note: string, self: Shift, total: Shift}} Change
 *
 * @typedef {object} Summary as from `report --json`
 * @property {string} sampler
 * @property {string} sampler_reason
 * @property {number} frequency_hz
 * @property {boolean} stacks_as_given
 * @property {number} samples
 * @property {string} weight_unit
 * @property {number} lost_samples
 * @property {number} threads
 * @property {number} processes
 * @property {number} cpu_time_ns
 * @property {Record<string, number>} states
 * @property {{complete: number, incomplete: number, no_user_stack: number}} stacks
 * @property {{total: number, named: number}} frames
 * @property {string[]} warnings
 *
 * @typedef {object} Metric one of the events that were recorded
 * @property {string} name
 * @property {string} what
 * @property {string} unit
 * @property {boolean} isOfHeap
 * @property {Summary | null} summary
 * @property {number} independentSamples which margins of error go by; 0 if every event was counted
 * @property {{caller: number[], frame: number[]}} stacks
 * @property {{time: number[], span: number[], stack: number[], value: number[], reason: number[], labels?: number[], waker?: number[]}} samples
 *   by thread, and then by time. A reason is one of the palette's. A waker is a stack, whose root has its thread's id for a line
 * @property {number[]} ends where each thread's samples end
 *
 * @typedef {object} Profile
 * @property {string} title
 * @property {Metric[]} events
 * @property {string[][]} labels sets of "key=value"
 * @property {number} duration in microseconds, like all times; 0 if samples have none
 * @property {number[]} heap the most bytes that were held in each of some equal parts of the duration; empty if none were
 * @property {boolean} showsPlumbing
 * @property {import("./palette.js").Palette} palette
 * @property {Func[]} functions
 * @property {number[]} shades of the functions, which compress better apart
 * @property {Source[]} files
 * @property {{func: number[], file: number[], line: number[], how: number[]}} frames
 * @property {{name: string, pid: number, tid: number, isBefore: boolean}[]} threads
 * @property {{thread: number, time: number, span: number, name: string, shade: number, text: string}[]} markers
 * @property {{exact: boolean, absolute: boolean, threshold: number, ticks_per_value: number, fewest_ticks: number, functions: Change[]} | null} diff
 */

/** How a frame ran. Each is a bit of `how`. */
export const WAYS = ["inlined", "interpreted", "compiled by C1", "compiled by C2"];
/** The next bit: it was inlined into plumbing, and is hidden with that. */
export const IN_PLUMBING = 16;

/** @param {string} base64 of gzipped JSON, in which times and callers are differences */
export async function loadProfile(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const profile = /** @type {Profile} */ (await new Response(stream).json());
  for (const { samples, stacks } of profile.events) {
    const [{ time }, { caller }] = [samples, stacks];
    for (let i = 1; i < time.length; i++) time[i] += time[i - 1];
    for (let i = 1; i < caller.length; i++) caller[i] = i - caller[i];
  }
  profile.functions.forEach((func, id) => (func.shade = profile.shades[id]));
  return profile;
}
