// The switches that every view obeys.

import { button, byId, choices, make, swatch } from "./dom.js";
import { colourOf } from "./palette.js";

const MOST_OPTIONS = 500;

/** @param {import("./model.js").Model} model */
function othersCode(model) {
  return model.kinds.filter((kind) => !model.profile.palette.kinds[kind].isMine).join(",");
}

/** @param {import("./model.js").App} app */
export function toggleMine({ model, set }) {
  set({ hide: model.state.hide === othersCode(model) ? "" : othersCode(model) });
}

/** @param {import("./model.js").App} app */
function kindButtons({ model, set }) {
  const { state, profile } = model;
  const hidden = state.hide.split(",");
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
  if (model.remember("plumbing", [], () => profile.functions.some((func) => func.plumbing)))
    buttons.push(
      button(
        "VM plumbing",
        () => set({ plumbing: state.plumbing ? "" : "1" }),
        profile.showsPlumbing !== !!state.plumbing,
      ),
    );
  return buttons;
}

/** @param {import("./model.js").Model} model for whose event it gives what there is to choose from */
function offered(model) {
  const { threads, labels } = model.profile;
  const { samples, ends } = model.event;
  const sampled = threads.filter((_, thread) => ends[thread] > (ends[thread - 1] ?? 0));
  /** @type {Map<string, number>} */
  const costs = new Map();
  samples.labels?.forEach((set, sample) => {
    for (const label of labels[set])
      costs.set(label, (costs.get(label) ?? 0) + samples.value[sample]);
  });
  const costliest = [...costs].sort((a, b) => b[1] - a[1]).slice(0, MOST_OPTIONS);
  return {
    hasThreads: sampled.length > 1,
    names: [...new Set(sampled.map(({ name }) => name))].sort().slice(0, MOST_OPTIONS),
    labels: costliest
      .map(([label]) => label)
      .filter((label) => !label.startsWith("wait="))
      .sort(),
  };
}

/**
 * Fills a menu. A choice stays in sight even if the event has no such samples.
 * @type {(app: import("./model.js").App, key: "event" | "label" | "thread" | "wait", values: string[], chosen: string, isOfUse: boolean, nameOf: (value: string) => string) => void}
 */
const menu = ({ set }, key, values, chosen, isOfUse, nameOf) => {
  const select = /** @type {HTMLSelectElement} */ (byId(key));
  select.replaceChildren(
    ...[...new Set([...values, chosen])].map((value) => make("option", { value }, nameOf(value))),
  );
  select.value = chosen;
  select.hidden = !isOfUse && chosen === values[0];
  select.onchange = () => set({ [key]: select.value });
};

/** @param {string} value */
function reasonName(value) {
  return value === "-idle" ? "All but idle" : value ? `Wait: ${value}` : "All reasons";
}

/** @param {import("./model.js").App} app for which it returns what brings the switches up to date */
export function filters(app) {
  const { model, set } = app;
  const { diff, palette } = model.profile;
  const events = model.profile.events.map(({ name }) => name);
  const threadName = (/** @type {string} */ value) =>
    (/^#\d+$/.test(value) && model.functions[model.firstThread + Number(value.slice(1))]?.name) ||
    value ||
    "All threads";
  byId("mine").onclick = () => toggleMine(app);
  byId("mine").hidden =
    !othersCode(model) || !model.kinds.some((kind) => palette.kinds[kind].isMine);
  byId("side").hidden = !diff;
  return () => {
    const { event, label, states, wait, side, split, thread, hide } = model.state;
    const { hasThreads, names, labels } = model.remember("offered", [event], () => offered(model));
    const reasons = model.reasons.map(({ name }) => name);
    const hasWaits = reasons.length > 0;
    menu(
      app,
      "wait",
      ["", ...(reasons.includes("idle") ? ["-idle"] : []), ...reasons],
      wait,
      hasWaits,
      reasonName,
    );
    menu(app, "event", events, model.event.name, events.length > 1, String);
    menu(app, "label", ["", ...labels], label, labels.length > 0, (value) => value || "All labels");
    menu(app, "thread", ["", ...names], thread, hasThreads, threadName);
    byId("states").hidden = !hasWaits && states === "all";
    byId("split").hidden = !hasThreads && split === "merged";
    byId("mine").setAttribute("aria-pressed", `${hide === othersCode(model)}`);
    byId("kinds").replaceChildren(...kindButtons(app));
    byId("states").replaceChildren(
      ...choices({ all: "All time", cpu: "CPU", waiting: "Waiting" }, states, (value) =>
        set({ states: value }),
      ),
    );
    byId("side").replaceChildren(
      ...choices({ before: "Widths before", after: "Widths after" }, side, (value) =>
        set({ side: value }),
      ),
    );
    byId("split").replaceChildren(
      ...choices({ merged: "Merged", apart: "Apart" }, split, (value) =>
        set({ split: value, zoom: "" }),
      ),
    );
  };
}
