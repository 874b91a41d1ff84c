// The table of functions, with the callers and callees of one.

import { openEntry, showActions } from "./actions.js";
import { neighboursOf } from "./branches.js";
import { button, make } from "./dom.js";
import { noFunctions } from "./empty.js";
import { Flame } from "./flame.js";
import { functionRow, numberHead, pagedTable, searched, shareCell, showTable } from "./tables.js";
import { amount, percent, points } from "./units.js";

/** @typedef {import("./model.js").App} App */

const FIRST_NEIGHBOURS = 12;

/** @type {(app: App, label: string, rank: string) => HTMLElement} */
const rankingHead = ({ model, set }, label, rank) => {
  const cell = numberHead(button(label, () => set({ rank })));
  if (model.state.rank === rank) cell.setAttribute("aria-sort", "descending");
  return cell;
};

/** @param {import("./model.js").Model} model */
function ranking(model) {
  const { rank, measure } = model.state;
  return model.remember("ranking", [model.treeInputs, rank, measure], () => {
    if (model.comparison) return model.comparison.ranked(rank).map(({ func }) => func);
    const { self, total } = model.costs;
    const [first, second] = rank === "total" ? [total, self] : [self, total];
    return model.listed(total).sort((a, b) => first[b] - first[a] || second[b] - second[a]);
  });
}

/** @param {App} app */
function costColumns(app) {
  const { model } = app;
  const { self, total } = model.costs;
  const whole = model.tree.total[0];
  return {
    head: [
      rankingHead(app, "Self", "self"),
      numberHead("Amount", "wide optional"),
      rankingHead(app, "Total", "total"),
    ],
    cellsOf: (/** @type {number} */ func) => [
      shareCell(self[func], whole),
      make(
        "td",
        { class: "number faint optional" },
        self[func] ? amount(self[func], model.event) : "",
      ),
      shareCell(total[func], whole),
    ],
  };
}

/** @type {(app: App, comparison: import("./comparison.js").Comparison) => ReturnType<typeof costColumns>} */
const changeColumns = (app, comparison) => {
  const { event, state } = app.model;
  const { isAbsolute, wholes, extents, diff } = comparison;
  /** @param {number} part */
  const figure = (part) => {
    const value = (part * (wholes[0] || wholes[1])) / extents[0];
    return isAbsolute ? amount(value, event) + (diff.isBySecond ? "/s" : "") : percent(part, 1);
  };
  const cellsOf = (/** @type {number} */ func) => {
    const { self, total, note, blame } = /** @type {import("./comparison.js").Change} */ (
      comparison.changes.get(func)
    );
    const isNoise = self.isNoise && total.isNoise;
    const isBlamed = blame > 0 && diff.culprits && !state.swap && !app.model.isFiltered;
    return [
      ...[total.before, total.after].map((part) =>
        make("td", { class: "number optional" }, part ? figure(part) : ""),
      ),
      ...[self, total].map((shift) =>
        make(
          "td",
          { class: `number ${shift.isNoise ? "faint" : "real"}` },
          points(shift.after - shift.before) + (isAbsolute ? "%" : ""),
        ),
      ),
      make("td", { class: "faint" }, note || (isBlamed ? "to blame" : isNoise ? "noise" : "real")),
    ];
  };
  const head = [
    numberHead("Before", "wide optional"),
    numberHead("After", "wide optional"),
    rankingHead(app, "Self ±", "self"),
    rankingHead(app, "Total ±", "total"),
    make("th", { class: "note" }, "Change"),
  ];
  return { head, cellsOf };
};

/** One side of the chosen function: its neighbours as a table, and then all the way as a graph. */
class Neighbours {
  /**
   * @param {App} app
   * @param {"callers" | "callees"} id
   * @param {string} caption
   */
  constructor(app, id, caption) {
    this.app = app;
    this.id = id;
    this.caption = caption;
    this.table = make("div", { class: "scroll neighbours" });
    /** @type {Flame} */
    this.flame = new Flame(app, caption, (node) => openEntry(app, this.flame.tree.func[node]));
    this.elements = [
      make("div", { class: "caption" }, caption),
      this.table,
      this.flame.stage.element,
    ];
  }

  /** @param {import("./tree.js").Tree} tree whose root has the function for its one child */
  fill(tree) {
    const { app, id } = this;
    const top = tree.firstChild[0];
    const items = top ? tree.children(top).sort((a, b) => tree.total[b] - tree.total[a]) : [];
    const rowOf = (/** @type {number} */ node) =>
      functionRow(app, id, tree.func[node], [shareCell(tree.total[node], tree.total[top])], () =>
        openEntry(app, tree.func[node]),
      );
    this.table.replaceChildren(
      items.length
        ? pagedTable({ id, label: this.caption, head: [], items, page: FIRST_NEIGHBOURS }, rowOf)
        : make(
            "p",
            { class: "prose faint" },
            id === "callers"
              ? "Nothing: its stacks start with it."
              : "Nothing: all of its cost is its own.",
          ),
    );
  }

  /** @param {import("./tree.js").Tree} tree */
  draw(tree) {
    this.flame.show(tree, {
      hangs: true,
      firstDepth: 1,
      sort: "width",
      isUpward: this.id === "callers",
    });
  }
}

/** @param {App} app */
export function functionsView(app) {
  const { model, set } = app;
  const sides = [
    new Neighbours(app, "callers", "Called by"),
    new Neighbours(app, "callees", "Calls"),
  ];
  const table = make("div", { class: "scroll" });
  const heading = make("div", { class: "tools", id: "chosen", tabindex: -1 });
  const pane = make(
    "div",
    { class: "column" },
    heading,
    ...sides.flatMap(({ elements }) => elements),
  );
  return {
    hint: "Click a function for its callers and callees · Right-click for more · Up and Down move",
    element: make("div", { class: "row" }, table, pane),
    update() {
      const { items, chosen } = searched(model, ranking(model));
      pane.hidden = !chosen;
      if (!chosen) return table.replaceChildren(noFunctions(app));
      const { comparison, entries } = model;
      const { head, cellsOf } = comparison ? changeColumns(app, comparison) : costColumns(app);
      const rowOf = (/** @type {number} */ func) =>
        functionRow(
          app,
          "functions",
          func,
          cellsOf(func),
          (gesture) => func !== chosen && set({ func: entries.keyOf(func), line: "" }, gesture),
          true,
        );
      const trees = model.remember("neighbours", [model.treeInputs, chosen], () =>
        neighboursOf(model.tree, model.shape.isOutermost, chosen),
      );
      const { name, full = name, line = "" } = model.functions[chosen];
      const total = model.costs.total[chosen];
      heading.replaceChildren(
        make("b", { class: "name gap", title: full }, name),
        `${amount(total, model.event)}, ${percent(total, model.tree.total[0])}`,
        ...(comparison
          ? []
          : [
              button("Lines", () =>
                set({ view: "source", func: entries.keyOf(chosen), line: `${line}` }),
              ),
            ]),
        button("Actions", () => showActions(app, chosen)),
      );
      for (const side of sides) side.fill(trees[side.id]);
      showTable(
        table,
        pagedTable(
          {
            id: "functions",
            label: "Functions",
            head: [...head, make("th", {}, "Function")],
            items,
            chosen,
          },
          rowOf,
        ),
      );
      for (const side of sides) side.draw(trees[side.id]);
    },
  };
}
