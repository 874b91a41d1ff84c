// What a box or a row can stand for: a function, one of its lines, a reason for waiting, or a group
// of samples. The first ids are the profile's functions. In the URL an entry goes by a key, which
// follows from its name, file and binary, so that a link still holds once the profile has grown.

import { baseName } from "./units.js";

/**
 * @typedef {object} Extras
 * @property {string} [colour]
 * @property {number} [base] the function that a line is of
 * @property {number} [line]
 * @property {Partial<import("./state.js").State>} [filter] keeps only its samples, if it is no function
 *
 * @typedef {import("./profile.js").Func & Extras} Entry
 */

/** @param {string} text of which it gives a hash of about 46 bits */
function hashOf(text) {
  let [a, b] = [17, 31];
  for (let i = 0; i < text.length; i++) {
    a = Math.imul(a ^ text.charCodeAt(i), 0x01000193);
    b = Math.imul(b + text.charCodeAt(i), 0x9e3779b1) ^ (a >>> 15);
  }
  return ((a >>> 0) * 0x4000 + (b >>> 18)).toString(36);
}

export class Entries {
  /** @param {import("./profile.js").Profile} profile */
  constructor(profile) {
    this.profile = profile;
    /** @type {Entry[]} */
    this.list = [{ name: "all", kind: "thread", filter: {} }, ...profile.functions.slice(1)];
    /** @type {Map<string, number>} */
    this.added = new Map();
    /** @type {Map<string, number>} */
    this.ids = new Map();
    this.keyed = 0;
    this.reasons = profile.palette.reasons.map(({ name, colour }) =>
      this.add({ name: `[wait: ${name}]`, kind: "blocked", colour, filter: { wait: name } }),
    );
  }

  /** Entries with one name are one, unless `scope` tells them apart. @type {(entry: Entry, scope?: number) => number} */
  add(entry, scope = 0) {
    const name = `${scope} ${entry.kind} ${entry.name}`;
    const id = this.added.get(name) ?? this.list.push(entry) - 1;
    this.added.set(name, id);
    return id;
  }

  /** @param {number} frame whose function it is, if it has no line */
  lineOf(frame) {
    const { frames, files } = this.profile;
    const [base, line] = [frames.func[frame], frames.line[frame]];
    const func = this.list[base];
    if (!line || func.kind === "marker") return base;
    const file = baseName(files[frames.file[frame]].path);
    const name = func.name.replace(` (${file})`, "") + (file ? ` (${file}:${line})` : `:${line}`);
    return this.add({ ...func, name, base, line }, base);
  }

  /** @param {number} id of which it gives the function, or 0 if it is none and no line */
  functionOf(id) {
    return this.list[id].filter ? 0 : (this.list[id].base ?? id);
  }

  /** @param {number} id */
  keyOf(id) {
    const { name, full = name, line, binary, localFile, kind } = this.list[id];
    return hashOf([full, line, binary, localFile, kind].join("\n"));
  }

  /** @param {string} key which, if no entry has it, gives 0 */
  idOf(key) {
    if (!key) return 0;
    for (; this.keyed < this.list.length; this.keyed++)
      this.ids.set(this.keyOf(this.keyed), this.keyed);
    return this.ids.get(key) ?? 0;
  }
}

/** Its package, or else its binary. @type {(entry: Entry) => string} */
export const homeOf = (entry) =>
  (entry.kind !== "vm" && entry.package) || baseName(entry.binary ?? "");
