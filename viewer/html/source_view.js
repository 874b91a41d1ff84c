// The source of one function's file, with what each line costs, and its instructions beside it.

import { make } from "./dom.js";
import { explanation, noFunctions } from "./empty.js";
import { instructionTable } from "./instructions.js";
import {
  functionRow,
  numberHead,
  pagedTable,
  pickableRow,
  searched,
  shareCell,
  showTable,
} from "./tables.js";

/** @typedef {import("./model.js").Model} Model */

/** @param {Model} model for each of whose functions it gives the file that has the most of its lines, or 0 */
function filesOf(model) {
  return model.remember("files", [], () => {
    const { frames, functions } = model.profile;
    const [files, leads] = [new Int32Array(functions.length), new Int32Array(functions.length)];
    frames.func.forEach((func, frame) => {
      if (!frames.line[frame]) return;
      if (!leads[func]) files[func] = frames.file[frame];
      leads[func] += files[func] === frames.file[frame] ? 1 : -1;
    });
    return files;
  });
}

/**
 * @param {Model} model
 * @param {number} file
 */
function lineCosts(model, file) {
  const { frames } = model.profile;
  const { caller, frame: frameOf } = model.event.stacks;
  const { frameEntries, stackAmounts } = model;
  /** @type {Map<number, {self: number, total: number, leaf: number, funcs: Set<number>}>} */
  const costs = new Map();
  // For each stack, the nearest that is in this file, and the nearest that is shown.
  const [inFile, shown] = [new Int32Array(caller.length), new Int32Array(caller.length)];
  for (let leaf = 1; leaf < caller.length; leaf++) {
    const own = frameOf[leaf];
    inFile[leaf] = frames.file[own] === file && frames.line[own] ? leaf : inFile[caller[leaf]];
    shown[leaf] = frameEntries[own] ? leaf : shown[caller[leaf]];
    for (let stack = stackAmounts[leaf] ? inFile[leaf] : 0; stack; stack = inFile[caller[stack]]) {
      const line = frames.line[frameOf[stack]];
      const cost = costs.get(line) ?? { self: 0, total: 0, leaf: 0, funcs: new Set() };
      costs.set(line, cost);
      cost.funcs.add(frames.func[frameOf[stack]]);
      if (stack === shown[leaf]) cost.self += stackAmounts[leaf];
      if (cost.leaf !== leaf) cost.total += stackAmounts[leaf];
      cost.leaf = leaf;
    }
  }
  return costs;
}

/** @param {import("./profile.js").Source} source */
function headingOf({ path, lines, changed }) {
  if (changed) return `${path} has changed since the recording`;
  return lines
    ? path
    : `${path} is not in this page: it was not found, or is not known to be as recorded. --source-dir says where to find it`;
}

/**
 * Its chosen line is the one that was picked, or else the function's costliest.
 * @param {import("./model.js").App} app
 * @param {number} func
 */
function listing({ model, set }, func) {
  const file = filesOf(model)[func];
  const source = model.profile.files[file];
  const costs = model.remember("lines", [model.treeInputs, file], () => lineCosts(model, file));
  const whole = model.tree.total[0];
  const numbers = [
    ...new Set([...Object.keys(source.lines ?? {}).map(Number), ...costs.keys()]),
  ].sort((a, b) => a - b);
  const [hottest] = [...costs]
    .filter(([, cost]) => cost.funcs.has(func))
    .sort((a, b) => b[1].total - a[1].total);
  const isPicked = model.entries.functionOf(model.entries.idOf(model.state.func)) === func;
  const picked = Number(model.state.line);
  const line = isPicked && numbers.includes(picked) ? picked : (hottest?.[0] ?? numbers[0]);
  const rows = numbers.flatMap((number, index) => {
    const { self = 0, total = 0, funcs = new Set() } = costs.get(number) ?? {};
    const owner = funcs.has(func) ? func : ([...funcs][0] ?? func);
    const cells = [
      shareCell(self, whole),
      shareCell(total, whole),
      make("td", { class: "number faint" }, `${number}`),
      make("td", { class: "code" }, source.lines?.[number] ?? ""),
    ];
    const pick = (/** @type {string | undefined} */ gesture) =>
      number !== line && set({ func: model.entries.keyOf(owner), line: `${number}` }, gesture);
    const row = pickableRow(`line ${number}`, cells, pick, true);
    row.setAttribute("aria-selected", `${number === line}`);
    if (number === line) row.tabIndex = 0;
    const isAfterGap = source.lines && index && number > numbers[index - 1] + 1;
    return isAfterGap
      ? [make("tr", { class: "skip" }, make("td", { colspan: 4 }, "⋯")), row]
      : [row];
  });
  const head = make(
    "tr",
    {},
    ...["Self", "Total", "Line"].map((label) => numberHead(label)),
    make("th", { id: "path" }, headingOf(source)),
  );
  const attributes = { id: "source", class: "listing", role: "grid", "aria-label": "Source" };
  return {
    line,
    table: make("table", attributes, make("thead", {}, head), make("tbody", {}, ...rows)),
  };
}

/** Those with lines or instructions. The ones whose source is here come first. @param {Model} model */
function functionsWithCode(model) {
  return model.remember("with code", model.treeInputs, () => {
    const files = filesOf(model);
    const { frames, code, functions } = model.profile;
    const compiled = new Set(
      code.flatMap(({ frame, instructions }) => (instructions.length ? [frames.func[frame]] : [])),
    );
    const [self, total] = [
      model.costs.self.slice(0, functions.length),
      model.costs.total.slice(0, functions.length),
    ];
    for (let id = functions.length; id < model.costs.self.length; id++) {
      self[model.entries.functionOf(id)] += model.costs.self[id];
      total[model.entries.functionOf(id)] += model.costs.total[id];
    }
    const funcs = model.listed(total).filter((func) => files[func] || compiled.has(func));
    return { self, funcs: funcs.sort((a, b) => self[b] - self[a] || total[b] - total[a]) };
  });
}

const NO_LINES =
  "Native code gets lines from debug information: build it with -g, and record again.";

/** @param {import("./model.js").App} app */
export function sourceView(app) {
  const { model, set } = app;
  const [list, text, machine] = ["scroll narrow", "scroll", "scroll"].map((classes) =>
    make("div", { class: classes }),
  );
  return {
    hint: "Self is the line's own cost, and total includes what it calls · Click a line for its instructions",
    element: make("div", { class: "row" }, list, text, machine),
    update() {
      const { entries, state, profile } = model;
      const { self, funcs } = functionsWithCode(model);
      const { items, chosen: first } = searched(model, funcs);
      const picked = entries.functionOf(entries.idOf(state.func));
      const files = filesOf(model);
      const chosen =
        picked === first
          ? first
          : (items.find((func) => profile.files[files[func]].lines) ?? first);
      text.hidden = machine.hidden = !chosen;
      if (!chosen)
        return list.replaceChildren(
          state.search || !model.listed(model.costs.total).length
            ? noFunctions(app)
            : explanation(`No function here has lines. ${NO_LINES}`),
        );
      const rowOf = (/** @type {number} */ func) =>
        functionRow(
          app,
          "functions",
          func,
          [shareCell(self[func], model.tree.total[0])],
          (gesture) => func !== chosen && set({ func: entries.keyOf(func), line: "" }, gesture),
          true,
        );
      const isWithout =
        picked && !funcs.includes(picked) && model.costs.total[picked] && !state.search;
      const source = files[chosen] && !isWithout ? listing(app, chosen) : undefined;
      const instructions = isWithout
        ? undefined
        : instructionTable(app, chosen, source?.line ?? -1);
      const head = [numberHead("Self"), make("th", {}, "Function")];
      machine.hidden = !instructions;
      showTable(
        list,
        pagedTable(
          {
            id: "functions",
            label: "Functions",
            head,
            items,
            chosen: isWithout ? undefined : chosen,
          },
          rowOf,
        ),
      );
      if (instructions) showTable(machine, instructions, "center");
      const isMoving = text.contains(document.activeElement);
      showTable(
        text,
        source?.table ??
          explanation(
            `${model.functions[isWithout ? picked : chosen].name} has no lines. ${NO_LINES}`,
          ),
        isMoving ? "nearest" : "center",
      );
    },
  };
}
