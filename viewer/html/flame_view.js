// The flame graph's tab, which the page opens with.

import { rangeState } from "./activity.js";
import { button, choices, make, switchOf } from "./dom.js";
import { findingLinks } from "./findings.js";
import { Flame } from "./flame.js";
import { saveButton } from "./svg.js";
import { amount, duration } from "./units.js";

/** @type {(model: import("./model.js").Model, node: number) => string[]} */
const timesOf = (model, node) => {
  const { tree, starts, stops, isRough } = model.timeOrder;
  return [
    `${isRough ? "about " : ""}${amount(tree.total[node], model.event)}`,
    `from ${duration(starts[node])} to ${duration(stops[node])} into the recording`,
  ];
};

/** @param {import("./model.js").Model} model */
function legendOf(model) {
  if (model.profile.diff) return "Orange grew, blue shrank, and grey is within noise.";
  return model.isInTimeOrder ? `Thread ${model.trackName(model.timeOrder.track)}` : "";
}

/** @param {import("./model.js").App} app */
function switchesOf({ model, set }) {
  const { layout, order, sort, side } = model.state;
  const orders = {
    "top-down": "Top-down",
    "bottom-up": "Bottom-up",
    ...(model.profile.duration ? { time: "In time" } : {}),
  };
  return [
    choices({ flame: "Flame", icicle: "Icicle" }, layout, (value) => set({ layout: value })),
    choices(orders, order, (value) => set(value === order ? {} : { order: value, zoom: "" })),
    model.isInTimeOrder
      ? []
      : choices({ name: "By name", width: "By width" }, sort, (value) => set({ sort: value })),
    model.profile.diff
      ? choices({ before: "Widths before", after: "Widths after" }, side, (value) =>
          set({ side: value }),
        )
      : [],
  ].flatMap((group) => (group.length ? [switchOf(...group)] : []));
}

/** @param {import("./model.js").App} app */
export function flameView(app) {
  const { model, set } = app;
  /** @type {Flame} */
  const flame = new Flame(app, "Flame graph", (node) => {
    const { tree } = flame;
    if (model.isInTimeOrder) {
      const { starts, stops, track } = model.timeOrder;
      set({ ...rangeState(starts[node], stops[node]), thread: `#${track}` });
    } else if (node !== model.zoom) {
      set({
        zoom: tree
          .pathTo(node)
          .map((step) => model.entries.keyOf(tree.func[step]))
          .join("."),
      });
    }
  });
  const findings = make("div", {
    id: "findings",
    class: "tools",
    role: "group",
    "aria-label": "Findings",
  });
  const tools = make("div", { class: "tools" });
  const save = saveButton(
    () => flame.size,
    (context) => flame.drawAll(context),
  );
  return {
    hint: "Click to zoom · Shift-click for callers · Right-click for more · Keys: arrows, Enter, f, a, c, Esc",
    element: make("div", { class: "column" }, findings, tools, flame.stage.element),
    update() {
      const { layout, order, sort } = model.state;
      const { zoom, isInTimeOrder } = model;
      const reset = button("Reset zoom", () => set({ zoom: "" }));
      const actions = button("Actions", () => flame.showActions(zoom));
      actions.title = "For the box that is zoomed into";
      reset.disabled = actions.disabled = !zoom;
      findings.replaceChildren(...findingLinks(app));
      tools.replaceChildren(
        ...switchesOf(app),
        reset,
        actions,
        save,
        make("span", { class: "faint" }, legendOf(model)),
      );
      flame.show(model.flameTree, {
        zoom,
        hangs: layout === "icicle",
        sort: isInTimeOrder ? "time" : sort,
        isUpward: order === "bottom-up",
        remarks: isInTimeOrder ? (node) => timesOf(model, node) : undefined,
      });
    },
  };
}
