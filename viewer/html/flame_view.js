// The flame graph's tab.

import { button, choices, make } from "./dom.js";
import { Flame } from "./flame.js";

/** @param {import("./model.js").App} app */
export function flameView({ model, set }) {
  /** @type {Flame} */
  const flame = new Flame(model, "Flame graph", {
    zoom: (node) =>
      set({
        zoom: flame.tree
          .pathTo(node)
          .map((step) => flame.tree.func[step].toString(36))
          .join("."),
      }),
    open: (func) => set({ view: "functions", func: `${func}` }),
  });
  const tools = make("div", { class: "tools" });
  return {
    hint: "Click to zoom · Shift-click for callers and callees · Arrows, Enter, f and Esc",
    element: make("div", { class: "column" }, tools, flame.stage.element),
    update() {
      const { layout, order, sort } = model.state;
      const reset = button("Reset zoom", () => set({ zoom: "" }));
      reset.disabled = !model.zoom;
      const groups = [
        choices({ flame: "Flame", icicle: "Icicle" }, layout, (value) => set({ layout: value })),
        choices({ "top-down": "Top-down", "bottom-up": "Bottom-up" }, order, (value) =>
          set({ order: value, zoom: "" }),
        ),
        choices({ name: "By name", width: "By width" }, sort, (value) => set({ sort: value })),
      ];
      const legend = model.profile.diff
        ? "Orange grew, blue shrank, and grey is within sampling noise."
        : "";
      tools.replaceChildren(
        ...groups.map((group) => make("span", { class: "switch" }, ...group)),
        reset,
        make("span", { class: "faint" }, legend),
      );
      flame.show(model.flameTree, { zoom: model.zoom, hangs: layout === "icicle" });
    },
  };
}
