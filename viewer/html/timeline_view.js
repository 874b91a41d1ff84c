// The timeline's tab: the tracks, and below them a wait's waker or the markers.

import { make, swatch } from "./dom.js";
import { markerPane } from "./markers.js";
import { colourOf } from "./palette.js";
import { saveButton } from "./svg.js";
import { Timeline } from "./timeline.js";
import { wakerPane } from "./waker.js";

/** @param {import("./model.js").App} app */
export function timelineView(app) {
  const timeline = new Timeline(app);
  const { palette, markers } = app.model.profile;
  const legend = make("div", { class: "tools" });
  const [waker, table] = [wakerPane(app), markerPane(app)];
  const save = saveButton(
    () => timeline.size,
    (context) => timeline.draw(context, 0, timeline.size.height),
  );
  return {
    hint: "Drag for a range · Click a name, a marker or a wait · Keys: arrows, Shift for a range, Enter, c",
    element: make(
      "div",
      { class: "column" },
      legend,
      timeline.stage.element,
      waker.element,
      table.element,
    ),
    update() {
      const keys = [
        { ...palette.reasons[0], name: "on a CPU" },
        ...app.model.reasons.map(({ name, colour }) => ({
          name: name === "cpu" ? "waiting for a CPU" : name,
          colour,
        })),
        ...(markers.length
          ? [{ name: "markers", colour: colourOf(palette, { kind: "marker" }) }]
          : []),
      ];
      legend.replaceChildren(
        ...keys.map(({ name, colour }) => make("span", {}, swatch(colour), name)),
        make("span", { class: "gap" }),
        save,
      );
      waker.update();
      table.element.hidden = !markers.length || !waker.element.hidden;
      if (!table.element.hidden) table.update();
      timeline.update();
    },
  };
}
