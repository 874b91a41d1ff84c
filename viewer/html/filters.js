// The switches that every view obeys.

import { button, byId, choices, make, swatch } from "./dom.js";
import { colourOf } from "./palette.js";

const MOST_THREAD_NAMES = 500;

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

/** @param {import("./model.js").App} app for which it returns what brings the switches up to date */
export function filters(app) {
  const { model, set } = app;
  const { threads, samples, diff } = model.profile;
  const select = /** @type {HTMLSelectElement} */ (byId("thread"));
  const names = [...new Set(threads.filter(({ count }) => count).map(({ name }) => name))]
    .sort()
    .slice(0, MOST_THREAD_NAMES);
  select.onchange = () => set({ thread: select.value });
  byId("mine").onclick = () => toggleMine(app);
  byId("mine").hidden =
    !othersCode(model) || !model.kinds.some((kind) => model.profile.palette.kinds[kind].isMine);
  byId("states").hidden = !samples.state.some(Boolean);
  byId("side").hidden = !diff;
  select.hidden = byId("split").hidden = threads.filter(({ count }) => count).length < 2;
  return () => {
    const { states, side, split, thread, hide } = model.state;
    const alone = /^#\d+$/.test(thread)
      ? model.functions[model.firstThread + Number(thread.slice(1))]
      : undefined;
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
    select.replaceChildren(
      make("option", { value: "" }, "All threads"),
      ...names.map((name) => make("option", { value: name }, name)),
    );
    if (alone) select.append(make("option", { value: thread }, alone.name));
    select.value = thread;
  };
}
