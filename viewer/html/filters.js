// The switches that every view obeys.

import { button, byId, choices, make, swatch } from "./dom.js";
import { colourOf } from "./palette.js";
import { stepName, stepsOf } from "./transforms.js";

/** @typedef {import("./model.js").App} App */

const MOST_OPTIONS = 500;
const LONGEST_OPTION = 100;

/** @param {import("./model.js").Model} model */
function othersCode(model) {
  return model.kinds.filter((kind) => !model.profile.palette.kinds[kind].isMine).join(",");
}

/** @param {App} app */
export function toggleMine({ model, set }) {
  set({ hide: model.state.hide === othersCode(model) ? "" : othersCode(model) });
}

/** @type {(app: App, label: string, key: "plumbing" | "lines" | "wakers", isTurned?: boolean) => HTMLElement} */
const toggle = ({ model, set }, label, key, isTurned = false) =>
  button(label, () => set({ [key]: model.state[key] ? "" : "1" }), isTurned !== !!model.state[key]);

/** @param {App} app */
function kindButtons(app) {
  const { model, set } = app;
  const { state, profile } = model;
  const hidden = state.hide.split(",");
  /** @type {HTMLElement[]} */
  const buttons = model.kinds.map((kind) => {
    const hide = model.kinds.filter((each) => hidden.includes(each) !== (each === kind)).join(",");
    const element = button(
      profile.palette.kinds[kind].label,
      () => set({ hide }),
      !hidden.includes(kind),
    );
    if (!profile.diff) element.prepend(swatch(colourOf(profile.palette, { kind })));
    return element;
  });
  for (const element of buttons) element.className = "kind";
  const { hasPlumbing, hasLines } = model.remember("has", [], () => ({
    hasPlumbing: profile.functions.some((func) => func.plumbing),
    hasLines: profile.frames.line.some(Boolean),
  }));
  if (hasPlumbing) buttons.push(toggle(app, "VM plumbing", "plumbing", profile.showsPlumbing));
  if (hasLines) buttons.push(toggle(app, "By line", "lines"));
  if (model.event.columns.has("waker")) buttons.push(toggle(app, "Wakers", "wakers"));
  return buttons;
}

/** @param {import("./model.js").Model} model for whose event it gives what there is to choose from */
function offered(model) {
  const { threads, labels } = model.profile;
  const { samples, ends, columns } = model.event;
  const sampled = [...threads.keys()].filter((thread) => ends[thread] > (ends[thread - 1] ?? 0));
  const sets = new Float64Array(labels.length);
  if (columns.has("labels")) samples.labels.forEach((set, i) => (sets[set] += samples.value[i]));
  for (const thread of sampled) sets[threads[thread].labels] = Infinity;
  /** @type {Map<string, number>} */
  const costs = new Map();
  labels.forEach((set, index) => {
    for (const label of sets[index] ? set : [])
      costs.set(label, (costs.get(label) ?? 0) + sets[index]);
  });
  const all = [...costs]
    .sort((a, b) => b[1] - a[1] || 0)
    .map(([label]) => label)
    .filter((label) => !label.startsWith("wait="));
  return {
    hasThreads: sampled.length > 1,
    hasProcesses: sampled.some((thread) => threads[thread].pid !== threads[sampled[0]].pid),
    names: [...new Set(sampled.map((thread) => threads[thread].name))]
      .sort()
      .slice(0, MOST_OPTIONS),
    labels: all.slice(0, MOST_OPTIONS).sort(),
    keys: [...new Set(all.map((label) => label.split("=")[0]))].sort(),
  };
}

/**
 * Fills a menu. A choice stays in sight even if the event has no such samples.
 * @type {(app: App, key: "event" | "label" | "thread" | "wait" | "group", values: string[], nameOf: (value: string) => string) => void}
 */
const menu = ({ model, set }, key, values, nameOf) => {
  const select = /** @type {HTMLSelectElement} */ (byId(key));
  const chosen = key === "event" ? model.event.name : model.state[key];
  const all = [...new Set([...values, chosen])];
  model.remember(`${key} menu`, all, () =>
    select.replaceChildren(
      ...all.map((value) => make("option", { value }, nameOf(value).slice(0, LONGEST_OPTION))),
    ),
  );
  select.value = chosen;
  select.hidden = all.length < 2;
  select.onchange = () => set({ [key]: select.value, ...(key === "event" ? { woken: "" } : {}) });
};

/** @param {string} value */
function reasonName(value) {
  return value === "-idle" ? "All but idle" : value ? `Wait: ${value}` : "All reasons";
}

/** @param {string} value */
function groupName(value) {
  return value
    ? `By ${value.replace(/^name$/, "thread name").replace(/^label:/, "")}`
    : "Not grouped";
}

/** @param {App} app */
function fillMenus(app) {
  const { model } = app;
  const has = model.remember("offered", [model.event.name], () => offered(model));
  const reasons = model.reasons.map(({ name }) => name);
  const wall = model.profile.events.find(({ what }) => what === "wall time");
  const threadName = (/** @type {string} */ value) =>
    /^#\d+$/.test(value) && model.profile.threads[Number(value.slice(1))]
      ? model.trackName(Number(value.slice(1)))
      : value || "All threads";
  const groups = [
    ...(has.hasThreads ? (model.profile.diff ? ["name"] : ["thread", "name"]) : []),
    ...(has.hasProcesses && !model.profile.diff ? ["process"] : []),
    ...(reasons.length ? ["reason"] : []),
    ...has.keys.map((key) => `label:${key}`),
  ];
  menu(app, "wait", ["", ...(reasons.includes("idle") ? ["-idle"] : []), ...reasons], reasonName);
  menu(
    app,
    "event",
    model.profile.events.map(({ name }) => name),
    (name) => (name === wall?.name ? wall.what : name),
  );
  menu(app, "label", ["", ...has.labels], (value) => value || "All labels");
  menu(app, "thread", ["", ...(has.hasThreads ? has.names : [])], threadName);
  menu(app, "group", ["", ...groups], groupName);
}

/**
 * What the reader has done that has no switch of its own, each with what undoes it.
 * @param {import("./model.js").Model} model
 * @returns {[string, Partial<import("./state.js").State>][]}
 */
export function madeSteps(model) {
  const steps = stepsOf(model);
  /** @type {[string, Partial<import("./state.js").State>][]} */
  const made = steps.map((step) => [
    stepName(model, step),
    {
      steps: steps
        .filter((other) => other !== step)
        .map(({ text }) => text)
        .join(","),
    },
  ]);
  const { from, to } = model.band;
  if (model.state.band) made.push([`${from / 1e3} to ${to / 1e3} ms of each second`, { band: "" }]);
  return made;
}

/** @param {App} app for which it returns what brings the switches up to date */
export function filters(app) {
  const { model, set } = app;
  const { diff, palette } = model.profile;
  byId("mine").onclick = () => toggleMine(app);
  byId("mine").hidden =
    !othersCode(model) || !model.kinds.some((kind) => palette.kinds[kind].isMine);
  byId("swap").onclick = () => set({ swap: model.state.swap ? "" : "1" });
  byId("swap").hidden = byId("measure").hidden = !diff;
  byId("show-filters").onclick = () =>
    byId("show-filters").setAttribute(
      "aria-expanded",
      `${byId("filters").classList.toggle("open")}`,
    );
  return () => {
    const { states, hide, swap } = model.state;
    const measures = {
      shares: "Shares",
      amounts: diff?.isBySecond ? "Amounts a second" : "Amounts",
    };
    const usualMeasure = diff?.isAbsolute ? "amounts" : "shares";
    fillMenus(app);
    byId("states").hidden = !model.reasons.length && states === "all";
    byId("mine").setAttribute("aria-pressed", `${hide === othersCode(model)}`);
    byId("swap").setAttribute("aria-pressed", `${!!swap}`);
    byId("show-filters").classList.toggle("poor", model.isFiltered || !!hide);
    byId("kinds").replaceChildren(...kindButtons(app));
    byId("states").replaceChildren(
      ...choices({ all: "All time", cpu: "CPU", waiting: "Waiting" }, states, (value) =>
        set({ states: value }),
      ),
    );
    byId("measure").replaceChildren(
      ...choices(measures, model.state.measure || usualMeasure, (value) =>
        set({ measure: value === usualMeasure ? "" : value }),
      ),
    );
    byId("steps").replaceChildren(
      ...madeSteps(model).map(([name, undo]) => {
        const element = button(`${name} ×`, () => set(undo));
        element.className = "chip";
        element.setAttribute("aria-label", `Undo: ${name}`);
        return element;
      }),
    );
  };
}
