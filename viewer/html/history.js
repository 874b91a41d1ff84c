// The page for a rolling folder: its chart, and below it the viewer for the range that is chosen.

import { button, byId, choices, make, onDrag, setTheme, showTip, swatch } from "./dom.js";
import {
  drawChart,
  localText,
  rateText,
  secondAt,
  seriesColour,
  seriesName,
} from "./history_chart.js";
import { Address } from "./url.js";

const WINDOWS = { "15m": "15 min", "1h": "1 h", "6h": "6 h", "1d": "1 day", "0s": "All" };
const REFRESH_MS = 10000;
/** With no range chosen, no more than this is read for a flame graph. */
const LONGEST_UNASKED_SECONDS = 3700;

/** Spans are "FROM..TO" in seconds since 1970. Labels are KEY=VALUE, one on each line. `viewer` is the state of the page inside. */
const USUAL = {
  last: "1h",
  zoom: "",
  by: "service",
  labels: "",
  range: "",
  before: "",
  viewer: "",
};
/** Those of the viewer's choices that count from the start of a range. */
const OF_ONE_RANGE = ["from", "to", "band", "woken"];

/** @type {(a: number, b: number) => string} */
const spanOf = (a, b) => `${Math.floor(Math.min(a, b))}..${Math.ceil(Math.max(a, b))}`;

/** @type {(span: string) => number[]} */
const endsOf = (span) => (/^\d{10}\.\.\d{10}$/.test(span) ? span.split("..").map(Number) : []);

/** @type {(second: number) => string} */
const zoneOf = (second) =>
  /GMT([+-]\d{4})/.exec(new Date(second * 1000).toString())?.[1] ?? "+0000";

/** By the browser's clock. @param {string} span */
function titleOf(span) {
  const [from, to] = endsOf(span).map((second) => localText(second).replace("T", " "));
  return `${from} to ${to.slice(from.slice(0, 10) === to.slice(0, 10) ? 11 : 0)}`;
}

/** @type {(select: HTMLElement, labels: string[][], chosen: string) => void} */
const fillSelect = (select, labels, chosen) => {
  if (select.matches(":focus") && /** @type {HTMLSelectElement} */ (select).value === chosen)
    return;
  select.replaceChildren(
    ...labels.map(([value, label]) =>
      make("option", value === chosen ? { value, selected: true } : { value }, label.slice(0, 100)),
    ),
  );
};

class HistoryPage {
  constructor() {
    // What it asks for lies below its own address.
    if (!location.pathname.endsWith("/"))
      history.replaceState(null, "", `${location.pathname}/${location.hash}`);
    this.address = new Address(USUAL, () => this.load());
    this.state = this.address.state;
    /** @type {import("./history_chart.js").Chart | undefined} */
    this.chart = undefined;
    this.request = 0;
    this.pendingLoads = 0;
    this.viewed = "";
    this.picksBefore = false;
    this.canvas = /** @type {HTMLCanvasElement} */ (byId("chart"));
    this.frame = /** @type {HTMLIFrameElement} */ (byId("profile"));
    this.ends = ["from", "to"].map((id) => /** @type {HTMLInputElement} */ (byId(id)));
    this.listenToChart();
    const [by, only] = ["by", "only"].map((id) => /** @type {HTMLSelectElement} */ (byId(id)));
    by.onchange = () => this.set({ by: by.value });
    only.onchange = () => this.keepOnly(only.value);
    for (const input of this.ends) input.onchange = () => this.takeEnds();
    addEventListener("resize", () => this.draw());
    byId("theme").onclick = () =>
      this.setInViewer({
        theme: document.documentElement.dataset.theme === "dark" ? "light" : "dark",
      });
    this.frame.onload = () => this.checkProfile();
    this.frame.addEventListener("viewer", (event) => {
      const { text, isStep } = /** @type {CustomEvent} */ (event).detail;
      event.preventDefault();
      this.state.viewer = text;
      this.address.write(isStep);
      this.draw();
    });
    setInterval(() => this.refresh(), REFRESH_MS);
  }

  /** It must not overtake a load, which would then never show its profile. */
  async refresh() {
    if (document.hidden || this.state.zoom || this.pendingLoads) return;
    if (await this.fetchChart()) this.showProfile();
  }

  /** An empty value takes a choice out. @param {Record<string, string>} changes */
  viewerWith(changes) {
    const choices = { ...Object.fromEntries(new URLSearchParams(this.state.viewer)), ...changes };
    return `${new URLSearchParams(Object.entries(choices).filter(([key, value]) => value || !(key in changes)))}`;
  }

  /** @param {Record<string, string>} changes */
  setInViewer(changes) {
    this.address.set({ viewer: this.viewerWith(changes) });
  }

  listenToChart() {
    let isShifted = false;
    /** @type {(first: import("./dom.js").Point, last: import("./dom.js").Point) => Partial<typeof USUAL>} */
    const dragged = (first, last) => {
      const { chart, canvas } = this;
      if (!chart) return {};
      const span = spanOf(
        secondAt(chart, canvas, first.offsetX),
        secondAt(chart, canvas, last.offsetX),
      );
      const [before, range] = [span, this.state.range].sort();
      return (isShifted || this.picksBefore) && this.state.range
        ? { before, range }
        : { range: span, before: "" };
    };
    this.canvas.addEventListener("pointerdown", (event) => (isShifted = event.shiftKey));
    onDrag(
      this.canvas,
      (first, last) => this.draw({ ...this.state, ...dragged(first, last) }),
      (first, last, isClick) => {
        const changes = isClick ? { range: "", before: "" } : dragged(first, last);
        this.picksBefore = false;
        this.set(changes);
      },
    );
    this.canvas.addEventListener("pointermove", (event) => showTip(event, this.linesAt(event)));
    this.canvas.addEventListener("pointerleave", () => showTip());
  }

  /** @param {MouseEvent} event */
  linesAt({ offsetX }) {
    if (!this.chart) return [];
    const { start, step, count, series, unit } = this.chart;
    const second = secondAt(this.chart, this.canvas, offsetX);
    const bar = Math.min(Math.floor((second - start) / step), count - 1);
    return [
      localText(start + bar * step).replace("T", " "),
      ...series
        .filter(({ rates }) => rates[bar])
        .map((one) => `${seriesName(one)}: ${rateText(one.rates[bar])} ${unit}`),
    ];
  }

  takeEnds() {
    const [from, to] = this.ends.map(({ value }) => new Date(value).getTime() / 1000);
    if (from < to && endsOf(spanOf(from, to)).length) this.set({ range: spanOf(from, to) });
    else if (from >= to)
      byId("notice").textContent = "From must come before To, so the range is as it was.";
  }

  get labels() {
    return this.state.labels.split("\n").filter(Boolean);
  }

  /** @param {string} value of the label that the chart is by */
  keepOnly(value) {
    const label = `${this.state.by}=${value}`;
    const others = this.labels.filter((other) => other !== label);
    const isKept = others.length < this.labels.length;
    this.set({ labels: (isKept ? others : [...others, label]).join("\n") });
  }

  /** The part of the folder, as it follows the name on a command line. @param {string} span */
  partOf(span) {
    return [endsOf(span).join(".."), ...this.labels.map((label) => label.replaceAll("@", "@@"))]
      .filter(Boolean)
      .join("@");
  }

  /** @param {Partial<typeof USUAL>} changes */
  set(changes) {
    const isNew = "range" in changes && changes.range !== this.state.range;
    const viewer = this.viewerWith(
      isNew ? Object.fromEntries(OF_ONE_RANGE.map((key) => [key, ""])) : {},
    );
    this.address.set({ viewer, ...changes });
  }

  async load() {
    this.pendingLoads++;
    const isLatest = await this.fetchChart();
    this.pendingLoads--;
    if (isLatest) this.showProfile();
    document.body.dataset.ready = "";
  }

  /** False if it failed, or a later request has overtaken it. */
  async fetchChart() {
    const request = ++this.request;
    const { last, by, zoom } = this.state;
    try {
      const query = new URLSearchParams({ last, by, part: this.partOf(zoom) });
      const response = await fetch(`chart.json?${query}`);
      const text = await response.text();
      if (request !== this.request) return false;
      if (!response.ok) throw new Error(text);
      this.chart = JSON.parse(text);
    } catch (error) {
      byId("notice").textContent =
        error instanceof TypeError
          ? "The server does not answer. Start 'takibi serve' again, and open the address that it prints."
          : `There is no chart: ${error instanceof Error ? error.message.split("\n")[0] : error}.`;
      return false;
    }
    this.draw();
    this.showControls();
    return true;
  }

  draw({ range, before } = this.state) {
    const bands = [
      { span: before, name: "Before" },
      { span: range, name: before ? "After" : "" },
    ].map(({ span, name }) => ({ from: endsOf(span)[0], to: endsOf(span)[1], name }));
    setTheme(new URLSearchParams(this.state.viewer).get("theme") ?? "");
    if (this.chart)
      drawChart(
        this.canvas,
        this.chart,
        bands.filter(({ from }) => from),
      );
  }

  showControls() {
    if (!this.chart) return;
    const { folder, unit, keys, values, series, damaged, start } = this.chart;
    const { by, last, zoom, range } = this.state;
    document.title = `${folder} · takibi`;
    byId("title").textContent = folder;
    byId("facts").textContent =
      `${unit === "cores" ? "CPU, in cores" : unit}; times are UTC${zoneOf(start)}`;
    byId("notice").textContent = damaged.length
      ? `Some of this time is missing, since these recordings are damaged: ${damaged.slice(0, 3).join(", ")}${damaged.length > 3 ? " and more" : ""}. Delete them to be rid of this message.`
      : "";
    byId("windows").replaceChildren(
      ...choices(WINDOWS, zoom ? "" : last, (value) => this.set({ last: value, zoom: "" })),
    );
    const named = (/** @type {string} */ text) => [text, text];
    fillSelect(byId("by"), [...new Set([by, ...keys])].sort().map(named), by);
    fillSelect(byId("only"), [["", "Keep only…"], ...values.filter(Boolean).map(named)], "");
    byId("chips").replaceChildren(
      ...this.labels.map((label) => {
        const labels = this.labels.filter((other) => other !== label).join("\n");
        const chip = button(`× ${label}`, () => this.set({ labels }));
        chip.className = "chip";
        return chip;
      }),
    );
    byId("legend").replaceChildren(
      ...series.map((one, index) => {
        const element = button(seriesName(one), () => this.keepOnly(one.value ?? ""));
        element.prepend(swatch(seriesColour(index)));
        element.disabled = !one.value;
        element.className = "chip";
        return element;
      }),
    );
    this.ends.forEach((input, index) => {
      const second = endsOf(range || this.whole())[index];
      if (!input.matches(":focus") && second) input.value = localText(second);
    });
    this.showActions();
  }

  showActions() {
    const { range, before } = this.state;
    const compare = () => {
      this.picksBefore = !before && !this.picksBefore;
      if (before) this.set({ before: "" });
      else this.showActions();
    };
    const actions = [
      button("Zoom", () => this.set({ zoom: range })),
      button(
        this.picksBefore ? "Drag the range to compare with" : "Compare",
        compare,
        this.picksBefore || !!before,
      ),
    ];
    actions[1].title = "Or hold Shift, and drag a second range";
    for (const action of actions) action.disabled = !range;
    byId("actions").replaceChildren(...actions);
  }

  whole() {
    const { start = 0, step = 0, count = 0 } = this.chart ?? {};
    return spanOf(start, start + step * count);
  }

  /** @param {string} text in place of the viewer */
  showPrompt(text) {
    byId("prompt").textContent = text;
    byId("prompt").hidden = !text;
    this.frame.hidden = !!text;
  }

  /** In place of a page, the server sends a message for the command line. */
  checkProfile() {
    const page = this.frame.contentDocument;
    if (page?.contentType !== "text/plain") return;
    const [reason] = (page.body.textContent ?? "").split("\n");
    this.showPrompt(
      / no (such )?samples/.test(reason)
        ? "There are no samples in this range. Drag over a part of the chart that has bars."
        : `This range cannot be shown: ${reason}. Drag over a shorter one.`,
    );
  }

  whyNoProfile() {
    const [from, to] = endsOf(this.whole());
    if (!this.chart?.recordings)
      return "This folder has no recordings of takibi's agent. 'takibi agent --dir DIR' makes them, and 'takibi serve FILE' shows any other profile.";
    if (this.state.range) return "";
    if (!this.chart.series.length)
      return "There are no samples in this time. Choose a longer one, or take a label away.";
    return to - from > LONGEST_UNASKED_SECONDS ? "Drag over the chart for a flame graph." : "";
  }

  showProfile() {
    const { range, before, viewer } = this.state;
    const spans = [range && before, range || this.whole()].filter(Boolean);
    const title = `${spans.map(titleOf).join(" → ")} UTC${zoneOf(endsOf(spans[0])[0])}`;
    const query = new URLSearchParams({ part: this.partOf(range || this.whole()), title });
    if (range && before) query.set("before", this.partOf(before));
    // The last bars can fill up while the span stays as it is.
    if (!range) query.set("last", `${this.chart?.series.map(({ rates }) => rates.slice(-2))}`);
    const [prompt, inner] = [this.whyNoProfile(), this.frame.contentWindow];
    const isNew = this.viewed !== `${query}`;
    if (prompt || isNew) this.showPrompt(prompt);
    this.viewed = prompt ? "" : `${query}`;
    // Setting its source would add a step to the history.
    if (!prompt && (isNew || inner?.location.hash.slice(1) !== viewer))
      inner?.location.replace(`view?${query}#${viewer}`);
  }
}

await new HistoryPage().load();
