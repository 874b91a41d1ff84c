// The source of one function's file, with what each line costs.

import { make, shareCell } from "./dom.js";
import { functionTable, numberHead } from "./functions_view.js";

/** @param {import("./model.js").Model} model for each of whose functions it gives the file with lines, or 0 */
function filesOf(model) {
  return model.remember("files", [], () => {
    const { frames, functions } = model.profile;
    const files = new Int32Array(functions.length);
    frames.func.forEach(
      (func, frame) => (files[func] ||= frames.line[frame] && frames.file[frame]),
    );
    return files;
  });
}

/**
 * @param {import("./model.js").Model} model
 * @param {number} file
 */
function lineCosts(model, file) {
  const { frames } = model.profile;
  const { stacks } = model.event;
  const { shown } = model;
  const values = new Float64Array(stacks.caller.length);
  /** @type {Map<number, {self: number, total: number, leaf: number, funcs: Set<number>}>} */
  const costs = new Map();
  for (const thread of model.threads)
    model.eachSample(thread, (stack, value) => (values[stack] += value));
  values.forEach((value, leaf) => {
    let isInnermost = true;
    for (let stack = value ? leaf : 0; stack; stack = stacks.caller[stack]) {
      const frame = stacks.frame[stack];
      if (frames.file[frame] === file && frames.line[frame]) {
        const cost = costs.get(frames.line[frame]) ?? {
          self: 0,
          total: 0,
          leaf: 0,
          funcs: new Set(),
        };
        costs.set(frames.line[frame], cost);
        cost.funcs.add(frames.func[frame]);
        if (isInnermost) cost.self += value;
        if (cost.leaf !== leaf) cost.total += value;
        cost.leaf = leaf;
      }
      if (shown[frame]) isInnermost = false;
    }
  });
  return costs;
}

/**
 * @param {import("./model.js").Model} model
 * @param {number} func
 */
function listing(model, func) {
  const file = filesOf(model)[func];
  if (!file)
    return make(
      "p",
      { class: "prose faint" },
      "This function has no lines. Native code gets them from debug information: build it with -g.",
    );
  const { path, lines, changed } = model.profile.files[file];
  const costs = lineCosts(model, file);
  const whole = model.tree.total[0];
  const numbers = [...new Set([...Object.keys(lines ?? {}).map(Number), ...costs.keys()])].sort(
    (a, b) => a - b,
  );
  const body = make("tbody");
  let hottest = { total: 0, row: make("tr") };
  numbers.forEach((number, index) => {
    const { self = 0, total = 0, funcs } = costs.get(number) ?? {};
    const row = make(
      "tr",
      { "data-line": number },
      shareCell(self, whole),
      shareCell(total, whole),
      make("td", { class: "number faint" }, `${number}`),
      make("td", { class: "code" }, lines?.[number] ?? ""),
    );
    if (lines && index && number > numbers[index - 1] + 1)
      body.append(make("tr", { class: "skip" }, make("td", { colspan: 4 }, "⋯")));
    if (funcs?.has(func) && total > hottest.total) hottest = { total, row };
    body.append(row);
  });
  hottest.row.setAttribute("aria-selected", "true");
  const note = changed
    ? " has changed since the recording"
    : lines
      ? ""
      : " is not in this page: it was not found, or is not known to be as recorded. --source-dir says where to find it";
  const head = make(
    "tr",
    {},
    ...["Self", "Total", "Line"].map(numberHead),
    make("th", { class: "name", id: "path" }, path + note),
  );
  return make("table", { id: "source" }, make("thead", {}, head), body);
}

/** @param {import("./model.js").App} app */
export function sourceView(app) {
  const { model } = app;
  const list = make("div", { class: "scroll" });
  const text = make("div", { class: "scroll", tabindex: 0 });
  text.style.flex = "2";
  return {
    hint: "Self is the line's own time, and total includes what it calls",
    element: make("div", { class: "row" }, list, text),
    update() {
      const files = filesOf(model);
      const { self, total } = model.costs;
      const whole = model.tree.total[0];
      const chosen =
        model.chosenFunction((func) => !!model.profile.files[files[func]].lines) ||
        model.chosenFunction((func) => !!files[func]);
      const funcs = [...files.keys()]
        .filter((func) => files[func] && total[func])
        .sort((a, b) => self[b] - self[a] || total[b] - total[a]);
      list.replaceChildren(
        functionTable(app, [numberHead("Self")], funcs, chosen, (func) => [
          shareCell(self[func], whole),
        ]),
      );
      text.replaceChildren(listing(model, chosen));
      text.querySelector("[aria-selected]")?.scrollIntoView({ block: "center" });
    },
  };
}
