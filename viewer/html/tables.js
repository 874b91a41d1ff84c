// The parts of the page's tables, whose rows can be clicked, or reached by the keys.

import { showActions } from "./actions.js";
import { button, make, swatch } from "./dom.js";
import { homeOf } from "./entries.js";
import { colourOf } from "./palette.js";
import { counted, percent } from "./units.js";

/** @typedef {import("./model.js").App} App */

/** Rows enough to fill the window. */
const FULL_PAGE = Math.ceil(innerHeight / 20);
const MORE_ROWS = 240;

/**
 * A cell with a bar behind its figure.
 * @type {(part: number, whole: number) => HTMLElement}
 */
export const shareCell = (part, whole) => {
  const cell = make("td", { class: "number share" }, part ? percent(part, whole) : "");
  cell.style.setProperty("--share", percent(part, whole));
  return cell;
};

/** One that is `optional` is left out where there is little room. @type {(label: string | Node, classes?: string) => HTMLElement} */
export const numberHead = (label, classes = "") =>
  make("th", { class: `number ${classes}` }, label);

/**
 * Where it is too narrow, its package and its namespaces give way first.
 * @type {(app: App, func: number) => HTMLElement}
 */
const nameCell = ({ model }, func) => {
  const entry = model.functions[func];
  const { name, full = name, binary = "" } = entry;
  const outer = /^(?:[\w$-]+(?:::|[./]))*(?=[\w$]+(?:<…>)?(?:::|[.#])\S)/.exec(name)?.[0] ?? "";
  return make(
    "td",
    { class: "name", title: `${full}\n${binary}` },
    make(
      "div",
      {},
      swatch(colourOf(model.profile.palette, entry)),
      outer && make("span", { class: "outer" }, make("bdi", {}, outer)),
      make("span", { class: "inner" }, name.slice(outer.length)),
      make("span", { class: "home faint" }, homeOf(entry).replace("the standard library", "")),
    ),
  );
};

/**
 * @param {string} key
 * @param {Node[]} cells
 * @param {(gesture?: string) => void} pick
 * @param {boolean} picksOnMove so that the arrows pick a row, and need no Enter
 */
export function pickableRow(key, cells, pick, picksOnMove = false) {
  const row = make("tr", { tabindex: -1, "data-key": key }, ...cells);
  row.onclick = () => pick();
  row.addEventListener("reached", () => picksOnMove && pick("arrows"));
  row.onkeydown = (event) => {
    const step = { ArrowDown: "nextElementSibling", ArrowUp: "previousElementSibling" }[event.key];
    if (event.target !== row || (!step && event.key !== "Enter")) return;
    event.preventDefault();
    if (!step) return pick();
    const rows = [...(row.parentElement?.querySelectorAll("tr[tabindex]") ?? [])];
    const next = rows[rows.indexOf(row) + (event.key === "ArrowDown" ? 1 : -1)];
    if (!(next instanceof HTMLElement)) return;
    next.focus();
    next.dispatchEvent(new Event("reached"));
  };
  return row;
}

/** @type {(app: App, table: string, func: number, cells: Node[], pick: (gesture?: string) => void, picksOnMove?: boolean) => HTMLElement} */
export const functionRow = (app, table, func, cells, pick, picksOnMove) => {
  const row = pickableRow(`${table} ${func}`, [...cells, nameCell(app, func)], pick, picksOnMove);
  row.oncontextmenu = (event) => {
    event.preventDefault();
    showActions(app, func, [], event);
  };
  return row;
};

/**
 * A table that shows a page of its rows at a time, and always the chosen one. Tab stops at one row.
 * @template T
 * @param {{id: string, label: string, head: Node[], items: T[], chosen?: T, page?: number}} table
 * @param {(item: T) => HTMLElement} rowOf
 */
export function pagedTable({ id, label, head, items, chosen, page = FULL_PAGE }, rowOf) {
  const body = make("tbody");
  const place = chosen === undefined ? -1 : items.indexOf(chosen);
  let [first, end] = [place < 3 * page ? 0 : place - page, Math.max(place + (page >> 1), page)];
  /** @type {(count: number, widen: () => number) => Node[]} */
  const more = (count, widen) => {
    const show = button(`${counted(count, "more rows")}`, () => {
      const index = widen();
      fill();
      /** @type {HTMLElement} */ (body.querySelectorAll("tr[tabindex]")[index - first]).focus();
    });
    return count > 0 ? [make("tr", {}, make("td", { colspan: 2 }, show))] : [];
  };
  function fill() {
    const rows = items.slice(first, end).map((item, index) => {
      const row = rowOf(item);
      if (chosen !== undefined) row.setAttribute("aria-selected", `${item === chosen}`);
      if (first + index === Math.max(place, 0)) row.tabIndex = 0;
      return row;
    });
    body.replaceChildren(
      ...more(first, () => (first = Math.max(first - MORE_ROWS, 0))),
      ...rows,
      ...more(items.length - end, () => (end += MORE_ROWS) - MORE_ROWS),
    );
  }
  fill();
  const heading = head.length ? [make("thead", {}, make("tr", {}, ...head))] : [];
  return make("table", { id, role: "grid", "aria-label": label }, ...heading, body);
}

/**
 * Puts a table in its place, with its chosen row in sight.
 * @type {(place: HTMLElement, table: HTMLElement, block?: ScrollLogicalPosition) => void}
 */
export const showTable = (place, table, block = "nearest") => {
  place.replaceChildren(table);
  table.querySelector('[aria-selected="true"]')?.scrollIntoView({ block, inline: "nearest" });
};

/** Those that the search finds, and of them the one that was picked, or else the first. @type {(model: import("./model.js").Model, funcs: number[]) => {items: number[], chosen: number}} */
export const searched = (model, funcs) => {
  const { matches, state, entries } = model;
  const items = state.search ? funcs.filter((func) => matches[func]) : funcs;
  const picked = entries.idOf(state.func);
  const base = picked && entries.functionOf(picked);
  const chosen = items.includes(picked)
    ? picked
    : items.find((func) => base && entries.functionOf(func) === base);
  return { items, chosen: chosen ?? items[0] ?? 0 };
};
