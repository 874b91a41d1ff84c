// Puts the page together.

import { ALL_TIME } from "./activity.js";
import { button, byId, setTheme, showDetails, showTip } from "./dom.js";
import { noSamples } from "./empty.js";
import { filters, toggleMine } from "./filters.js";
import { flameView } from "./flame_view.js";
import { functionsView } from "./functions_view.js";
import { heatView } from "./heat_view.js";
import { Model, searchFor } from "./model.js";
import { overview } from "./overview.js";
import { loadProfile } from "./profile.js";
import { qualityInBrief, qualityView } from "./quality_view.js";
import { sourceView } from "./source_view.js";
import { DEFAULTS } from "./state.js";
import { timelineView } from "./timeline_view.js";
import { counted, duration, percent, wholeAmount } from "./units.js";
import { Address } from "./url.js";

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
  const { search, view, order } = model.state;
  if (!search) return "";
  const { tree, matches } = model;
  const zoom = view === "flame" && order === "top-down" ? model.zoom : 0;
  const [all, zoomed] = [tree.matched(0, matches), zoom && tree.matched(zoom, matches)];
  const { isValid } = searchFor(search);
  if (!all)
    return isValid ? "No function matches" : "Not a regular expression, and no name has that text";
  const ofZoom = zoom ? ` of all, ${percent(zoomed, tree.total[zoom])} of the zoom` : "";
  return `Matched ${percent(all, tree.total[0])}${ofZoom}${isValid ? "" : ", as plain text"}`;
}

/** @param {Model} model */
function factsOf(model) {
  const { profile, event, range, comparison } = model;
  if (comparison) {
    const [before, after] = comparison.wholes.map((whole) => wholeAmount(whole, event));
    return `Before: ${before}. After: ${after}`;
  }
  const length = Math.min(range.to, profile.duration) - range.from;
  const ofWhat = event.what && event.what !== event.unit ? ` of ${event.what}` : "";
  const what = event.isOfHeap ? ` ${MEMORY_EVENTS[event.name]}` : ofWhat;
  return `${wholeAmount(model.tree.total[0], event)}${what}${length > 0 ? ` in ${duration(length)}` : ""}`;
}

/** Whether one of them was there to take it. @param {string[]} selectors */
function focusOn(...selectors) {
  return selectors.some((selector) => {
    const element = document.querySelector(selector);
    if (element instanceof HTMLElement) element.focus({ preventScroll: true });
    return element === document.activeElement;
  });
}

class Page {
  /** @param {import("./profile.js").Profile} profile */
  constructor(profile) {
    const address = new Address({ ...DEFAULTS, ...profile.opening }, () => this.update());
    this.model = new Model(profile, address.state);
    this.tabs = tabsFor(profile);
    /** @type {Map<string, {hint: string, element: HTMLElement, update: () => void}>} */
    this.views = new Map();
    /** @type {import("./model.js").App["set"]} */
    this.set = (changes, gesture) => address.set(changes, gesture);
    /** @type {(() => void)[]} */
    this.parts = [filters(this), ...(profile.duration ? [overview(this)] : [])];
    this.search = /** @type {HTMLInputElement} */ (byId("search"));
    this.search.oninput = () => this.set({ search: this.search.value }, "typing");
    addEventListener(
      "focusin",
      ({ target }) => target instanceof HTMLInputElement && (address.gesture = ""),
    );
    byId("title").textContent = byId("title").title = profile.title;
    byId("notice").textContent = profile.notice;
    const sources = profile.files.filter((file) => file.lines).length;
    if (sources) byId("embedded").textContent = `embeds ${counted(sources, "source files")}`;
    byId("time").hidden = !profile.duration;
    byId("theme").onclick = () => this.toggleTheme();
    byId("quality-chip").onclick = () => this.set({ view: "quality" });
    byId("tabs").onkeydown = (event) => this.moveAmongTabs(event);
    addEventListener("keydown", (event) => this.press(event));
    // Opening the filters changes the view's size too.
    let size = "";
    new ResizeObserver(([{ contentRect }]) => {
      const last = size;
      size = `${contentRect.width} ${contentRect.height}`;
      if (last && size !== last) requestAnimationFrame(() => this.update());
    }).observe(byId("view"));
  }

  get tab() {
    return this.tabs.find(({ id }) => id === this.model.state.view) ?? this.tabs[0];
  }

  toggleTheme() {
    this.set({ theme: document.documentElement.dataset.theme === "dark" ? "light" : "dark" });
  }

  /** Undoes the zoom, then the search, then the range. */
  escape() {
    const { search, zoom } = this.model.state;
    const isSearching = document.activeElement === this.search;
    if (isSearching || (search && !zoom)) this.set({ search: "" });
    else this.set(zoom ? { zoom: "" } : ALL_TIME);
    if (isSearching) focusOn('main [tabindex="0"]');
  }

  /** @param {KeyboardEvent} event */
  moveAmongTabs(event) {
    const step = { ArrowLeft: this.tabs.length - 1, ArrowRight: 1 }[event.key];
    if (!step || event.altKey) return;
    event.preventDefault();
    this.set({ view: this.tabs[(this.tabs.indexOf(this.tab) + step) % this.tabs.length].id });
    focusOn('#tabs [aria-selected="true"]');
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const { key, target } = event;
    const tab = this.tabs[Number(key) - 1];
    const isTyping = target instanceof HTMLInputElement || target instanceof HTMLSelectElement;
    const isChord = event.ctrlKey || event.metaKey || event.altKey;
    if (document.querySelector("dialog[open]")) return;
    if (key === "Escape") this.escape();
    else if (key === "Enter" && target === this.search) focusOn('main [tabindex="0"]');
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

  showTabs() {
    byId("tabs").replaceChildren(
      ...this.tabs.map(({ id, label }, index) => {
        const element = button(label, () => this.set({ view: id }));
        element.title = `Key ${index + 1}`;
        element.tabIndex = id === this.tab.id ? 0 : -1;
        element.setAttribute("role", "tab");
        element.setAttribute("aria-selected", `${id === this.tab.id}`);
        return element;
      }),
    );
    byId("view").setAttribute("aria-label", this.tab.label);
  }

  update() {
    const { model } = this;
    const { state, event } = model;
    const focused = document.activeElement;
    const table = focused?.closest("table")?.id;
    setTheme(state.theme);
    this.showTabs();
    byId("facts").textContent = factsOf(model);
    const chip = byId("quality-chip");
    chip.hidden = !event.summary;
    chip.textContent = event.summary && qualityInBrief(event.summary);
    chip.classList.toggle("poor", !!event.summary?.warnings.length);
    byId("matched").textContent = matchedText(model);
    if (this.search.value !== state.search) this.search.value = state.search;
    for (const update of this.parts) update();
    this.showView();
    showTip();
    // What had the focus may have been made anew, or be gone.
    if (focused && focused !== document.body && focused !== document.activeElement)
      focusOn(
        `[data-key="${CSS.escape(focused.getAttribute("data-key") ?? "")}"]`,
        ...(table ? [`#${table} [tabindex="0"]`, "#chosen"] : []),
        'main [tabindex="0"]',
        "#view button",
      );
  }

  showView() {
    const { model, tab } = this;
    const { total, other } = model.tree;
    const hasSamples = tab.id === "heat" ? model.chosen.includes(1) : total[0] || other[0];
    showDetails([]);
    if (!hasSamples && tab.id !== "quality") {
      byId("hint").textContent = "";
      byId("view").replaceChildren(noSamples(this));
      return;
    }
    const view = this.views.get(tab.id) ?? tab.create(this);
    this.views.set(tab.id, view);
    byId("hint").textContent = view.hint;
    if (!view.element.isConnected) byId("view").replaceChildren(view.element);
    view.update();
  }
}

new Page(await loadProfile(byId("data").textContent ?? "")).update();
document.body.dataset.ready = "";
