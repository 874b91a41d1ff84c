// The table of markers. Those with one name and one text are one row.

import { rangeState } from "./activity.js";
import { make } from "./dom.js";
import { searchFor } from "./model.js";
import { numberHead, pagedTable, pickableRow } from "./tables.js";
import { duration, grouped } from "./units.js";

/** @typedef {import("./profile.js").Marker} Marker */

/** Those of the chosen threads and time that the markers' search finds. @param {import("./model.js").Model} model */
export function chosenMarkers(model) {
  const { from, to, thread, markers: search } = model.state;
  return model.remember("markers", [from, to, thread, search], () => {
    const [threads, { range }, { isFound }] = [new Set(model.threads), model, searchFor(search)];
    return model.profile.markers.filter(
      (marker) =>
        threads.has(marker.thread) &&
        marker.time < range.to &&
        marker.time + Math.max(marker.span, 1) > range.from &&
        (!search || isFound(`${marker.name} ${marker.text}`)),
    );
  });
}

/** @param {Marker[]} markers */
function alike(markers) {
  /** @type {Map<string, {count: number, time: number, longest: Marker}>} */
  const groups = new Map();
  for (const marker of markers) {
    const key = `${marker.name}\n${marker.text}`;
    const { count = 0, time = 0, longest = marker } = groups.get(key) ?? {};
    groups.set(key, {
      count: count + 1,
      time: time + marker.span,
      longest: marker.span > longest.span ? marker : longest,
    });
  }
  return [...groups.values()].sort((a, b) => b.time - a.time || b.count - a.count);
}

/** @param {import("./model.js").App} app */
export function markerPane({ model, set }) {
  const search = make("input", {
    type: "search",
    id: "marker-search",
    placeholder: "Search markers",
    "aria-label": "Search markers",
  });
  const table = make("div", { class: "scroll" });
  const caption = make(
    "div",
    { class: "caption tools" },
    make("span", { class: "gap" }, "Markers"),
    search,
  );
  search.oninput = () => set({ markers: search.value }, "typing markers");
  /** @type {(group: ReturnType<typeof alike>[0]) => HTMLElement} */
  const rowOf = ({ count, time, longest }) => {
    const { name, text, span } = longest;
    const cells = [
      ...[grouped(count), duration(time)].map((figure) => make("td", { class: "number" }, figure)),
      make("td", { class: "number optional" }, duration(span)),
      make("td", { class: "name", title: text }, make("b", {}, name), ` ${text}`),
    ];
    const pick = () =>
      span &&
      set({
        ...rangeState(longest.time, longest.time + span),
        thread: `#${model.tracks[longest.thread]}`,
      });
    return pickableRow(`marker ${name} ${text}`, cells, pick);
  };
  function update() {
    const items = alike(chosenMarkers(model));
    const head = [
      numberHead("Count"),
      numberHead("Time"),
      numberHead("Longest", "optional"),
      make("th", {}, "Marker"),
    ];
    const why = model.state.markers
      ? "No marker here matches. Clear the search, or widen the range."
      : "These threads have no marker in this time. Widen the range, or choose all threads.";
    if (search.value !== model.state.markers) search.value = model.state.markers;
    table.replaceChildren(
      items.length
        ? pagedTable({ id: "markers", label: "Markers", head, items }, rowOf)
        : make("p", { class: "prose" }, why),
    );
  }
  return { element: make("div", { class: "column", id: "marker-pane" }, caption, table), update };
}
