// The profile, as src/draw/html.c writes it. Row 0 of the functions, files, frames, stacks and labels means none.

/**
 * @typedef {object} Func
 * @property {string} name as short as tells it from the others
 * @property {string} kind
 * @property {string} [full]
 * @property {string} [binary]
 * @property {string} [package]
 * @property {string} [localFile]
 * @property {number} [shade]
 * @property {boolean} [plumbing]
 * @property {boolean} [isUnnamed]
 *
 * @typedef {{path: string, lines?: Record<string, string>, changed?: boolean}} Source
 * @typedef {{id: number, address: string, text: string, target?: string, frame?: number}} Instruction
 * @typedef {{frame: number, instructions: Instruction[]}} Code one function's; the ids skip what is left out
 * @typedef {{thread: number, time: number, span: number, name: string, shade: number, text: string}} Marker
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
 * @typedef {object} Samples by thread, and then by time. In the file, a column may be left out
 * @property {Int32Array} stack
 * @property {Float64Array} time
 * @property {Float64Array} span
 * @property {Float64Array} value
 * @property {Int32Array} reason one of the palette's
 * @property {Int32Array} labels
 * @property {Int32Array} waker a stack, whose root has its thread's id for a line
 * @property {Int32Array} run of a comparison
 * @property {Int32Array} instruction the id of the one that was running, or 0
 *
 * @typedef {object} Metric one of the events that were recorded
 * @property {string} name
 * @property {string} what
 * @property {string} unit
 * @property {number} nanoseconds that a value of 1 stands for; 0 if it is no time
 * @property {boolean} isOfHeap
 * @property {Summary | null} summary
 * @property {number} independentSamples which margins of error go by; 0 if every event was counted
 * @property {{caller: Int32Array, frame: Int32Array, chains: number[]}} stacks each after its caller. The file
 *   has no callers, but two numbers for each stack whose caller is not the one just before: how far it is from
 *   the last such stack, and from its caller
 * @property {Samples} samples
 * @property {Set<string>} columns those that the file has
 * @property {number[]} ends where each thread's samples end
 *
 * @typedef {object} Diff
 * @property {string} verdict
 * @property {boolean} isExact
 * @property {boolean} isAbsolute
 * @property {boolean} isBySecond
 * @property {number[]} runs before and after
 * @property {number[]} extents that each side's amounts are divided by
 * @property {number} culprits how many of the blames are such
 * @property {{name: string, percent: number}[]} blames
 *
 * @typedef {object} Profile
 * @property {string} title
 * @property {string} notice
 * @property {Partial<import("./state.js").State>} opening
 * @property {Metric[]} events
 * @property {string[][]} labels sets of "key=value"
 * @property {number} duration in microseconds, like all times; 0 if samples have none
 * @property {number[]} heap the most bytes that were held in each of some equal parts of the duration; empty if none were
 * @property {{func: number, line: number, bytes: number, bytesASecond: number}[]} growing
 * @property {boolean} showsPlumbing
 * @property {import("./palette.js").Palette} palette
 * @property {Func[]} functions
 * @property {number[]} shades of the functions, which compress better apart
 * @property {Source[]} files
 * @property {Code[]} code
 * @property {{func: number[], file: number[], line: number[], how: number[]}} frames
 * @property {{name: string, pid: number, tid: number, process: string, labels: number}[]} threads
 * @property {Marker[]} markers
 * @property {Diff | null} diff
 */

/** How a frame ran. Each is a bit of `how`. */
export const WAYS = ["inlined", "interpreted", "compiled by C1", "compiled by C2"];
/** The next bit: it was inlined into plumbing, and is hidden with that. */
export const IN_PLUMBING = 16;
/** A node's last bit: it was also not inlined. */
export const NOT_INLINED = 128;

/**
 * Numbers the stacks in preorder. Trees take their order from that, and are then read straight through.
 * @param {Metric} event
 */
function sortStacks({ samples, stacks, columns }) {
  const { caller, frame } = stacks;
  const [ids, next] = [new Int32Array(caller.length), new Int32Array(caller.length).fill(1)];
  // At first this is the size of a stack's subtree, and then the id for its next callee.
  for (let stack = caller.length - 1; stack > 0; stack--) next[caller[stack]] += next[stack];
  next[0] = 1;
  for (let stack = 1; stack < caller.length; stack++) {
    ids[stack] = next[caller[stack]];
    next[caller[stack]] += next[stack];
    next[stack] = ids[stack] + 1;
  }
  stacks.caller = next.fill(0);
  stacks.frame = new Int32Array(caller.length);
  for (let stack = 1; stack < caller.length; stack++) {
    stacks.caller[ids[stack]] = ids[caller[stack]];
    stacks.frame[ids[stack]] = frame[stack];
  }
  for (const column of columns.has("waker") ? [samples.stack, samples.waker] : [samples.stack]) {
    for (let i = 0; i < column.length; i++) column[i] = ids[column[i]];
  }
}

/** @param {Metric} event whose columns are still lists, and whose times are differences */
function unpack(event) {
  const { samples, stacks } = event;
  const count = samples.stack.length;
  event.columns = new Set(Object.keys(samples));
  samples.value ??= new Float64Array(count).fill(1);
  for (const column of /** @type {const} */ (["time", "span", "value"]))
    samples[column] = samples[column] ? new Float64Array(samples[column]) : new Float64Array(count);
  for (const column of /** @type {const} */ ([
    "stack",
    "reason",
    "labels",
    "waker",
    "run",
    "instruction",
  ]))
    samples[column] = samples[column] ? new Int32Array(samples[column]) : new Int32Array(count);
  const { time } = samples;
  const caller = (stacks.caller = new Int32Array(stacks.frame.length));
  for (let i = 1; i < count; i++) time[i] += time[i - 1];
  for (let i = 1; i < caller.length; i++) caller[i] = i - 1;
  for (let i = 0, stack = 0; i < stacks.chains.length; i += 2) {
    stack += stacks.chains[i];
    caller[stack] = stack - stacks.chains[i + 1];
  }
  stacks.chains = [];
  sortStacks(event);
}

/** @param {string} base64 */
function gunzip(base64) {
  const text = atob(base64);
  const packed = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) packed[i] = text.charCodeAt(i);
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).arrayBuffer();
}

/** @param {string} data JSON in parts, each gzipped and in base64, with commas between them */
export async function loadProfile(data) {
  const parts = await Promise.all(data.split(",").map(gunzip));
  // A part may end within a character.
  const decoder = new TextDecoder();
  const json = parts.map((part) => decoder.decode(part, { stream: true })).join("");
  const profile = /** @type {Profile} */ (JSON.parse(json));
  profile.events.forEach(unpack);
  profile.functions.forEach((func, id) => (func.shade = profile.shades[id]));
  return profile;
}
