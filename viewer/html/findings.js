// The few things that matter in the chosen samples, each a link to the view that shows it.

import { make } from "./dom.js";
import { amount, baseName, bytes, percent, points } from "./units.js";

/**
 * @typedef {import("./model.js").Model} Model
 * @typedef {{figure: string, text: string, changes: Partial<import("./state.js").State>}} Finding
 */

const MOST_FINDINGS = 4;
const LEAST_PART = 0.02;

/**
 * For each stack, its innermost frame of the user's own code, or 0. As in src/report/own_lines.c.
 * @type {(model: Model) => Int32Array}
 */
const ownFrames = ({ profile: { frames, functions, palette }, event, frameEntries }) => {
  const { caller, frame } = event.stacks;
  const isOwn = Uint8Array.from(functions, (func, id) =>
    Number(id && palette.kinds[func.kind].isMine && !func.isUnnamed),
  );
  const owners = new Int32Array(caller.length);
  for (let stack = 1; stack < caller.length; stack++) {
    const [own, outer] = [frame[stack], owners[caller[stack]]];
    const isNew =
      isOwn[frames.func[own]] &&
      frameEntries[own] &&
      (!frames.line[own] ||
        frames.line[own] !== frames.line[outer] ||
        frames.file[own] !== frames.file[outer]);
    owners[stack] = isNew ? own : outer;
  }
  return owners;
};

/** @type {(model: Model, frame: number, line?: number) => string} */
const placeOf = ({ profile: { frames, functions, files } }, frame, line = frames.line[frame]) => {
  const file = baseName(files[frames.file[frame]].path);
  const { name } = functions[frames.func[frame]];
  return file && line ? `${file}:${line} ${name}` : name;
};

/** What the samples add up to: those that run by their own lines, and the others by reason and line. @param {Model} model */
function addUp(model) {
  const { frames, palette } = model.profile;
  const { stack, reason } = model.event.samples;
  const { amounts } = model;
  const owners = model.remember("owners", model.shapeInputs, () => ownFrames(model));
  const idle = palette.reasons.findIndex(({ name }) => name === "idle");
  const running = new Float64Array(frames.func.length);
  /** @type {Map<number, number>} */
  const waits = new Map();
  for (let i = 0; i < stack.length; i++) {
    if (!reason[i]) {
      running[owners[stack[i]]] += amounts[i];
    } else if (amounts[i] && reason[i] !== idle && owners[stack[i]]) {
      const key = owners[stack[i]] * palette.reasons.length + reason[i];
      waits.set(key, (waits.get(key) ?? 0) + amounts[i]);
    }
  }
  return { running, waits };
}

/** @type {(model: Model, running: Float64Array, least: number) => Finding[]} */
const hottestLines = (model, running, least) => {
  const { func, line, file } = model.profile.frames;
  /** @type {Map<string, {frame: number, value: number}>} */
  const lines = new Map();
  running.forEach((value, frame) => {
    if (!frame || value < least / 100) return;
    const key = `${func[frame]} ${file[frame]} ${line[frame]}`;
    lines.set(key, { frame, value: value + (lines.get(key)?.value ?? 0) });
  });
  return [...lines.values()]
    .filter(({ value }) => value >= least)
    .sort((a, b) => b.value - a.value)
    .map(({ frame, value }) => ({
      figure: percent(value, model.tree.total[0]),
      text: placeOf(model, frame),
      changes: {
        view: line[frame] ? "source" : "functions",
        func: model.entries.keyOf(func[frame]),
        line: `${line[frame] || ""}`,
        search: "",
      },
    }));
};

/** A lock is always worth telling of, beside a longer wait. @type {(model: Model, waits: Map<number, number>) => Finding[]} */
const worstWaits = (model, waits) => {
  const { reasons } = model.profile.palette;
  const ranked = [...waits].sort((a, b) => b[1] - a[1]);
  const lock = ranked.find(
    ([key, value]) =>
      reasons[key % reasons.length].name === "lock" && value >= ranked[0][1] * LEAST_PART,
  );
  return [...new Set([...ranked.slice(0, 1), ...(lock ? [lock] : [])])].map(([key, value]) => {
    const [{ name }, frame] = [reasons[key % reasons.length], Math.floor(key / reasons.length)];
    return {
      figure: `${amount(value, model.event)} wait: ${name}`,
      text: placeOf(model, frame),
      changes: {
        view: "functions",
        wait: name,
        func: model.entries.keyOf(model.profile.frames.func[frame]),
        search: "",
      },
    };
  });
};

/** A trend is judged over the whole recording. @type {(model: Model) => Finding[]} */
const whatGrows = (model) => {
  const { profile, entries } = model;
  const { frames } = profile;
  return (model.isFiltered ? [] : profile.growing).map(
    ({ func, line, bytes: held, bytesASecond }) => ({
      figure: `${bytes(held)}, growing by ${bytes(bytesASecond)} a second`,
      text: placeOf(model, frames.func.indexOf(func), line),
      changes: {
        view: line ? "source" : "functions",
        event: "live",
        func: entries.keyOf(func),
        line: `${line || ""}`,
        search: "",
      },
    }),
  );
};

/** @type {(model: Model, comparison: import("./comparison.js").Comparison) => Finding[]} */
const whatChanged = (model, comparison) => {
  const { measure, swap } = model.state;
  const isAsGiven = !model.isFiltered && !measure && !swap;
  const real = comparison
    .ranked("self")
    .filter(({ self, total, blame }) => (isAsGiven && blame) || !self.isNoise || !total.isNoise);
  const blamed = real.filter(({ blame }) => blame);
  return [
    ...(isAsGiven
      ? [{ figure: "Verdict", text: comparison.diff.verdict, changes: { view: "functions" } }]
      : []),
    ...(blamed.length ? blamed : real).map(({ func, total }) => ({
      figure: `${points(total.after - total.before)}${comparison.isAbsolute ? "%" : " points"}`,
      text: model.functions[func].name,
      changes: { view: "functions", func: model.entries.keyOf(func), search: "" },
    })),
  ];
};

/** @param {Model} model */
function find(model) {
  if (model.comparison) return whatChanged(model, model.comparison);
  const { running, waits } = addUp(model);
  const lines = hottestLines(model, running, model.tree.total[0] * LEAST_PART);
  return [...whatGrows(model), ...worstWaits(model, waits), ...lines];
}

/** @param {import("./model.js").App} app */
export function findingLinks({ model, set }) {
  const findings = model.remember("findings", [model.treeInputs, model.state.measure], () =>
    find(model),
  );
  return findings.slice(0, MOST_FINDINGS).map(({ figure, text, changes }) => {
    const link = make(
      "button",
      { class: "finding", title: text, "data-key": `finding ${text}` },
      make("b", {}, figure),
      " ",
      make("span", { class: "name" }, text),
    );
    link.onclick = () => set(changes);
    return link;
  });
}
