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
import { readState, writeState } from "./url.js";

const WINDOWS = { "15m": "15 min", "1h": "1 h", "6h": "6 h", "1d": "1 day", "0s": "All" };
const REFRESH_MS = 10000;
/** With no range chosen, no more than this is read for a flame graph. */
const LONGEST_UNASKED_SECONDS = 3700;

/** Spans are "FROM..TO" in seconds since 1970. Labels are KEY=VALUE, one on each line. */
const USUAL = { last: "1h", zoom: "", by: "service", labels: "", range: "", before: "" };

/** @type {(a: number, b: number) => string} */
const spanOf = (a, b) => `${Math.floor(Math.min(a, b))}..${Math.ceil(Math.max(a, b))}`;

/** @type {(span: string) => number[]} */
const endsOf = (span) => (/^\d{10}\.\.\d{10}$/.test(span) ? span.split("..").map(Number) : []);

/** As the command line has it. @param {number} second */
function zonedText(second) {
  const zone = /GMT([+-]\d{4})/.exec(new Date(second * 1000).toString())?.[1] ?? "+0000";
  return localText(second) + (zone === "+0000" ? "Z" : zone);
}

/** @type {(select: HTMLElement, labels: string[][], chosen: string) => void} */
const fillSelect = (select, labels, chosen) => {
  if (select.matches(":focus") && /** @type {HTMLSelectElement} */ (select).value === chosen)
    return;
  select.replaceChildren(
    ...labels.map(([value, label]) =>
      make("option", value === chosen ? { value, selected: true } : { value }, label),
    ),
  );
};

class HistoryPage {
  constructor() {
    this.state = { ...USUAL };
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
    addEventListener("popstate", () => this.load());
    setInterval(() => this.refresh(), REFRESH_MS);
  }

  /** It must not overtake a load, which would then never show its profile. */
  refresh() {
    if (!document.hidden && !this.state.zoom && !this.pendingLoads) this.fetchChart();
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
      return (isShifted || this.picksBefore) && this.state.range
        ? { before: span }
        : { range: span };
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
    return [endsOf(span).map(zonedText).join(".."), ...this.labels].filter(Boolean).join("@");
  }

  /** @param {Partial<typeof USUAL>} changes */
  set(changes) {
    writeState({ ...this.state, ...changes }, USUAL, true);
    this.load();
  }

  async load() {
    this.state = readState(USUAL);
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
      byId("facts").textContent = `No chart: ${error instanceof Error ? error.message : error}`;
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
    setTheme("");
    if (this.chart)
      drawChart(
        this.canvas,
        this.chart,
        bands.filter(({ from }) => from),
      );
  }

  showControls() {
    if (!this.chart) return;
    const { folder, unit, keys, values, series } = this.chart;
    const { by, last, zoom, range } = this.state;
    document.title = `${folder} · takibi`;
    byId("title").textContent = folder;
    byId("facts").textContent = unit === "cores" ? "CPU, in cores" : unit;
    byId("windows").replaceChildren(
      ...choices(WINDOWS, zoom ? "" : last, (value) => this.set({ last: value, zoom: "" })),
    );
    const named = (/** @type {string} */ text) => [text, text];
    fillSelect(byId("by"), [...new Set([by, ...keys])].sort().map(named), by);
    fillSelect(byId("only"), [["", "Keep only…"], ...values.filter(Boolean).map(named)], "");
    byId("chips").replaceChildren(
      ...this.labels.map((label) => {
        const labels = this.labels.filter((other) => other !== label).join("\n");
        return button(`${label} ×`, () => this.set({ labels }), true);
      }),
    );
    byId("legend").replaceChildren(
      ...series.map((one, index) => {
        const element = button(seriesName(one), () => this.keepOnly(one.value ?? ""));
        element.prepend(swatch(seriesColour(index)));
        element.disabled = !one.value;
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

  showProfile() {
    const { range, before } = this.state;
    const [from, to] = endsOf(this.whole());
    const isEmpty = !this.chart?.series.length;
    const isShown = !!range || (!isEmpty && to - from <= LONGEST_UNASKED_SECONDS);
    const query = new URLSearchParams({ part: this.partOf(range || this.whole()) });
    if (range && before) query.set("before", this.partOf(before));
    byId("prompt").textContent = isEmpty
      ? "There are no samples in this time."
      : "Drag over the chart for a flame graph.";
    byId("prompt").hidden = isShown;
    this.frame.hidden = !isShown;
    // Setting its source would add a step to the history.
    if (isShown && this.viewed !== `${query}`)
      this.frame.contentWindow?.location.replace(`view?${(this.viewed = `${query}`)}`);
  }
}

await new HistoryPage().load();
