// What a view says in place of nothing: why, and what to do.

import { ALL_TIME } from "./activity.js";
import { button, make } from "./dom.js";
import { madeSteps } from "./filters.js";
import { duration } from "./units.js";

/** @type {(text: string, ...buttons: Node[]) => HTMLElement} */
export const explanation = (text, ...buttons) =>
  make(
    "div",
    { class: "prose empty" },
    make("p", {}, text),
    make("p", { class: "wrap" }, ...buttons),
  );

/** @param {import("./model.js").Model} model */
function whyNoSamples(model) {
  const { range, profile, state } = model;
  if (range.to <= range.from)
    return `There are no samples, since the range ends at ${state.to} s and starts at ${state.from || 0} s.`;
  if (range.from >= profile.duration && profile.duration)
    return `There are no samples that late: the recording is ${duration(profile.duration)} long.`;
  if (model.isFiltered) return "These filters leave no samples.";
  return profile.events.length > 1
    ? `There are no samples of ${model.event.name}. Choose another event beside the title.`
    : "This profile has no samples. Record for longer, or use --mode wall if the program only waits.";
}

/** @param {import("./model.js").App} app */
export function noSamples({ model, set }) {
  const { label, thread, states, wait, from, to } = model.state;
  /** @type {[unknown, string, Partial<import("./state.js").State>][]} */
  const cures = [
    [from || to, "Show all of the time", ALL_TIME],
    [thread, "Show all threads", { thread: "" }],
    [label, "Show all labels", { label: "" }],
    [wait || states !== "all", "Show running and waiting", { wait: "", states: "all" }],
  ];
  for (const [name, undo] of madeSteps(model)) cures.push([true, `Undo “${name}”`, undo]);
  return explanation(
    whyNoSamples(model),
    ...cures
      .filter(([applies]) => applies)
      .map(([, text, changes]) => button(text, () => set(changes))),
  );
}

/** For a table that has samples, and no rows. @param {import("./model.js").App} app */
export function noFunctions({ model, set }) {
  const { search } = model.state;
  return search
    ? explanation(
        `No function matches “${search}”.`,
        button("Clear the search", () => set({ search: "" })),
      )
    : explanation(
        "Every function of these samples is hidden.",
        button("Show all kinds", () => set({ hide: "", steps: "" })),
      );
}
