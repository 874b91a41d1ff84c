// The table of functions, with the callers and callees of one.

import { button, bytes, grouped, make, percent, points, shareCell, swatch } from "./dom.js";
import { Flame } from "./flame.js";
import { colourOf } from "./palette.js";

/** @typedef {import("./model.js").App} App */

const PAGE = 200;
const MOST_NEIGHBOURS = 5;

/**
 * A row that can be clicked, or reached by the keys.
 * @type {(app: App, func: number, cells: Node[], table: string) => HTMLElement}
 */
const functionRow = ({ model, set }, func, cells, table) => {
  const { name, place = "" } = model.functions[func];
  const label = make(
    "td",
    { class: "name", title: `${name}\n${place}` },
    swatch(colourOf(model.profile.palette, model.functions[func])),
    name,
  );
  label.append(make("span", { class: "faint" }, place.slice(place.lastIndexOf("/") + 1)));
  const row = make("tr", { tabindex: -1, "data-key": `${table} ${func}` }, ...cells, label);
  row.onclick = () => set({ func: `${func}` });
  row.onkeydown = (event) => {
    const next = {
      ArrowDown: row.nextElementSibling,
      ArrowUp: row.previousElementSibling,
      Enter: row,
    }[event.key];
    if (!(next instanceof HTMLElement)) return;
    event.preventDefault();
    next.focus();
    if (next === row || table === "functions") next.click();
  };
  return row;
};

/**
 * The functions that match the search, a page at a time.
 * @type {(app: App, head: Node[], funcs: number[], chosen: number, cellsOf: (func: number) => Node[]) => HTMLElement}
 */
export const functionTable = (app, head, funcs, chosen, cellsOf) => {
  const body = make("tbody");
  const { matches, state } = app.model;
  const listed = state.search ? funcs.filter((func) => matches[func]) : funcs;
  const more = make(
    "tr",
    {},
    make(
      "td",
      { colspan: head.length },
      button("Show more", () => add(PAGE)),
    ),
  );
  let count = 0;
  /** @param {number} wanted */
  function add(wanted) {
    for (const func of listed.slice(count, (count += wanted))) {
      const row = functionRow(app, func, cellsOf(func), "functions");
      row.setAttribute("aria-selected", `${func === chosen}`);
      if (func === chosen || func === listed[0]) row.tabIndex = 0;
      body.append(row);
    }
    body.append(more);
    if (count >= listed.length) more.remove();
  }
  add(PAGE + Math.min(Math.max(listed.indexOf(chosen), 0), 10 * PAGE));
  return make(
    "table",
    { id: "functions" },
    make("thead", {}, make("tr", {}, ...head, make("th", {}, "Function"))),
    body,
  );
};

/** @type {(label: string | Node) => HTMLElement} */
export const numberHead = (label) => make("th", { class: "number" }, label);

/** @type {(app: App, label: string, rank: string) => HTMLElement} */
const rankingHead = ({ model, set }, label, rank) => {
  const cell = numberHead(button(label, () => set({ rank })));
  if (model.state.rank === rank) cell.setAttribute("aria-sort", "descending");
  return cell;
};

/** @type {(app: App, chosen: number) => HTMLElement} */
const costTable = (app, chosen) => {
  const { model } = app;
  const { self, total } = model.costs;
  const whole = model.tree.total[0];
  const funcs = model.remember("ranking", [model.treeInputs, model.state.rank], () => {
    const [first, second] = model.state.rank === "total" ? [total, self] : [self, total];
    const all = [...model.profile.functions.keys()].filter((func) => total[func]);
    return all.sort((a, b) => first[b] - first[a] || second[b] - second[a]);
  });
  const head = [
    rankingHead(app, "Self", "self"),
    make("th", { class: "number wide" }, model.event.unit),
    rankingHead(app, "Total", "total"),
  ];
  return functionTable(app, head, funcs, chosen, (func) => [
    shareCell(self[func], whole),
    make(
      "td",
      { class: "number faint" },
      (model.event.unit === "bytes" ? bytes : grouped)(self[func]),
    ),
    shareCell(total[func], whole),
  ]);
};

/** @type {(app: App, changes: import("./profile.js").Change[], chosen: number) => HTMLElement} */
const changeTable = (app, changes, chosen) => {
  const { profile, state } = app.model;
  const rank = state.rank === "total" ? "total" : "self";
  const byName = new Map(changes.map((change) => [change.name, change]));
  const of = profile.functions.map(
    ({ name }) => /** @type {import("./profile.js").Change} */ (byName.get(name)),
  );
  const size = (/** @type {number} */ func) =>
    Math.abs(of[func][rank].change) + (of[func][rank].is_noise ? 0 : 1e9);
  const funcs = [...of.keys()].filter((func) => func && of[func]).sort((a, b) => size(b) - size(a));
  const head = [
    numberHead("Before"),
    numberHead("After"),
    rankingHead(app, "Self ±", "self"),
    rankingHead(app, "Total ±", "total"),
    make("th", { class: "wide" }),
  ];
  return functionTable(app, head, funcs, chosen, (func) => {
    const change = of[func];
    const deltas = [change.self, change.total].map((part) =>
      make(
        "td",
        { class: "number" },
        make(
          part.is_noise ? "span" : "b",
          part.is_noise ? { class: "faint" } : {},
          points(part.change / 100),
        ),
      ),
    );
    const note = [change.note, change[rank].is_noise ? "noise" : ""].filter(Boolean).join(", ");
    return [
      shareCell(change[rank].before, 100),
      shareCell(change[rank].after, 100),
      ...deltas,
      make("td", { class: "faint" }, note),
    ];
  });
};

/** @type {(app: App, tree: import("./tree.js").Tree, id: string) => HTMLElement} */
const neighbours = (app, tree, id) => {
  const nodes = tree
    .children(tree.firstChild[0], null)
    .filter((node) => tree.total[node])
    .slice(0, MOST_NEIGHBOURS);
  const rows = nodes.map((node) =>
    functionRow(app, tree.func[node], [shareCell(tree.total[node], tree.total[0])], id),
  );
  if (rows.length) rows[0].tabIndex = 0;
  return make("table", { id }, make("tbody", {}, ...rows));
};

/** @param {App} app */
export function functionsView(app) {
  const { model, set } = app;
  const [above, below] = ["Callers", "Callees"].map((label) => {
    const open = (/** @type {number} */ func) => set({ func: `${func}` });
    /** @type {Flame} */
    const flame = new Flame(model, label, { zoom: (node) => open(flame.tree.func[node]), open });
    return flame;
  });
  const table = make("div", { class: "scroll" });
  const [callers, callees] = [make("div"), make("div")];
  const chosen = make("div", { class: "tools", id: "chosen" });
  const side = make(
    "div",
    { class: "column" },
    chosen,
    callers,
    above.stage.element,
    callees,
    below.stage.element,
  );
  return {
    hint: "Click a function for its callers and callees · Up and Down move",
    element: make("div", { class: "row" }, table, side),
    update() {
      const func = model.chosenFunction();
      const { diff } = model.profile;
      const trees = model.remember("neighbours", [model.treeInputs, func], () =>
        model.tree.callersAndCallees(func),
      );
      table.replaceChildren(diff ? changeTable(app, diff.functions, func) : costTable(app, func));
      chosen.replaceChildren(
        make("b", { class: "name gap" }, model.functions[func].name),
        percent(model.costs.total[func], model.tree.total[0]),
      );
      if (!diff) chosen.append(button("Lines", () => set({ view: "source", func: `${func}` })));
      callers.replaceChildren(
        make("div", { class: "caption" }, "Called by"),
        neighbours(app, trees.callers, "callers"),
      );
      callees.replaceChildren(
        make("div", { class: "caption" }, "Calls"),
        neighbours(app, trees.callees, "callees"),
      );
      above.show(trees.callers, { hangs: true, firstDepth: 1 });
      below.show(trees.callees, { hangs: true, firstDepth: 1 });
    },
  };
}
