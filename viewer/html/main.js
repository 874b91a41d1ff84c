// Puts the page together.

import { amount, button, byId, duration, make, percent, setTheme, showTip } from "./dom.js";
import { filters, toggleMine } from "./filters.js";
import { flameView } from "./flame_view.js";
import { functionsView } from "./functions_view.js";
import { heatView } from "./heat_view.js";
import { Model } from "./model.js";
import { overview } from "./overview.js";
import { loadProfile } from "./profile.js";
import { qualityInBrief, qualityView } from "./quality_view.js";
import { sourceView } from "./source_view.js";
import { DEFAULTS } from "./state.js";
import { readState, writeState } from "./url.js";
import { timelineView } from "./timeline_view.js";

/** @type {Record<string, string>} */
const MEMORY_EVENTS = {
  alloc: "allocated",
  live: "still held at the end, of those allocated",
  peak: "held at the peak, of those allocated",
  "alloc-objects": "allocated",
  "live-objects": "still held at the end, of those allocated",
  mmap: "mapped",
  "mmap-live": "still mapped at the end, of those mapped",
};

/** @param {import("./profile.js").Profile} profile */
function tabsFor({ diff, duration: length }) {
  return [
    { id: "flame", label: "Flame graph", create: flameView, fits: true },
    { id: "functions", label: "Functions", create: functionsView, fits: true },
    { id: "timeline", label: "Timeline", create: timelineView, fits: length },
    { id: "heat", label: "Heat map", create: heatView, fits: length },
    { id: "source", label: "Source", create: sourceView, fits: !diff },
    { id: "quality", label: "Quality", create: qualityView, fits: !diff },
  ].filter(({ fits }) => fits);
}

/** @param {Model} model */
function matchedText(model) {
  if (!model.state.search) return "";
  const zoom = model.state.view === "flame" ? model.zoom : 0;
  /** @type {(tree: import("./tree.js").Tree, node: number) => string} */
  const share = (tree, node) => percent(tree.matched(node, model.matches), tree.total[node]);
  return `Matched ${share(model.tree, 0)}${zoom ? ` of all, ${share(model.flameTree, zoom)} of the zoom` : ""}`;
}

/** @param {string} selector */
function focusOn(selector) {
  const element = document.querySelector(selector);
  if (element instanceof HTMLElement) element.focus();
}

class Page {
  /** @param {import("./profile.js").Profile} profile */
  constructor(profile) {
    this.model = new Model(profile, readState(DEFAULTS));
    this.tabs = tabsFor(profile);
    /** @type {Map<string, {hint: string, element: HTMLElement, update: () => void}>} */
    this.views = new Map();
    this.set = (/** @type {Partial<import("./state.js").State>} */ changes) => {
      writeState(
        Object.assign(this.model.state, changes),
        DEFAULTS,
        !(changes.search || "func" in changes) || "view" in changes,
      );
      this.update();
    };
    /** @type {(() => void)[]} */
    this.parts = [filters(this), ...(profile.duration ? [overview(this)] : [])];
    this.search = /** @type {HTMLInputElement} */ (byId("search"));
    this.search.oninput = () => this.set({ search: this.search.value });
    byId("title").textContent = byId("title").title = profile.title;
    const embedded = profile.files.filter((file) => file.lines).length;
    byId("embedded").textContent = `embeds ${embedded} source file${embedded === 1 ? "" : "s"}`;
    byId("time").hidden = !profile.duration;
    byId("theme").onclick = () => this.toggleTheme();
    byId("quality-chip").onclick = () => this.set({ view: "quality" });
    addEventListener("keydown", (event) => this.press(event));
    addEventListener("resize", () => this.update());
    addEventListener("popstate", () => {
      Object.assign(this.model.state, readState(DEFAULTS));
      this.update();
    });
  }

  toggleTheme() {
    this.set({ theme: document.documentElement.dataset.theme === "dark" ? "light" : "dark" });
  }

  /** Undoes the zoom, then the search, then the range. */
  escape() {
    const { search, zoom } = this.model.state;
    if (document.activeElement === this.search || (search && !zoom)) this.set({ search: "" });
    else this.set(zoom ? { zoom: "" } : { from: "", to: "" });
    this.search.blur();
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const { key, target } = event;
    const tab = this.tabs[Number(key) - 1];
    const isTyping = target instanceof HTMLInputElement || target instanceof HTMLSelectElement;
    const isChord = event.ctrlKey || event.metaKey || event.altKey;
    if (key === "Escape") this.escape();
    else if (key === "Enter" && target === this.search) this.search.blur();
    else if (isChord ? key === "f" && !event.altKey : key === "/" && !isTyping)
      this.search.select();
    else if (isTyping || isChord || event.defaultPrevented) return;
    else if (tab) this.set({ view: tab.id });
    else if (key === "m") toggleMine(this);
    else if (key === "t") this.toggleTheme();
    else if (
      key.startsWith("Arrow") &&
      !(target instanceof Element && target.closest("main [tabindex]"))
    )
      focusOn('main [tabindex="0"]');
    else return;
    event.preventDefault();
  }

  update() {
    const { model } = this;
    const { state, profile, event } = model;
    const focused = document.activeElement?.getAttribute("data-key");
    const tab = this.tabs.find(({ id }) => id === state.view) ?? this.tabs[0];
    setTheme(state.theme);
    byId("tabs").replaceChildren(
      ...this.tabs.map(({ id, label }, index) => {
        const element = button(label, () => this.set({ view: id }));
        element.title = `Key ${index + 1}`;
        element.setAttribute("role", "tab");
        element.setAttribute("aria-selected", `${id === tab.id}`);
        return element;
      }),
    );
    const length = Math.min(model.range.to, profile.duration) - model.range.from;
    const ofWhat = event.what && event.what !== event.unit ? ` of ${event.what}` : "";
    const what = event.isOfHeap && !profile.diff ? ` ${MEMORY_EVENTS[event.name]}` : ofWhat;
    byId("facts").textContent =
      `${amount(model.tree.total[0], event.unit)}${what}${length > 0 ? ` in ${duration(length)}` : ""}`;
    const chip = byId("quality-chip");
    chip.hidden = !event.summary;
    chip.textContent = event.summary && qualityInBrief(event.summary);
    chip.classList.toggle("poor", !!event.summary?.warnings.length);
    byId("matched").textContent = matchedText(model);
    if (this.search.value !== state.search) this.search.value = state.search;
    for (const update of this.parts) update();
    this.showView(tab);
    showTip();
    if (focused) focusOn(`[data-key="${CSS.escape(focused)}"]`);
  }

  /** @param {ReturnType<typeof tabsFor>[0]} tab */
  showView(tab) {
    const view = this.views.get(tab.id) ?? tab.create(this);
    this.views.set(tab.id, view);
    byId("hint").textContent = view.hint;
    byId("details").textContent = "";
    if (!this.model.tree.total[0] && !["quality", "heat", "timeline"].includes(tab.id)) {
      byId("view").replaceChildren(
        make(
          "p",
          { class: "prose faint" },
          "There are no samples here. Widen the range, or change the switches.",
        ),
      );
      return;
    }
    if (!view.element.isConnected) byId("view").replaceChildren(view.element);
    view.update();
  }
}

new Page(await loadProfile(byId("data").textContent ?? "")).update();
document.body.dataset.ready = "";
