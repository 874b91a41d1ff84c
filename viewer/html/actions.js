// What can be done with a box or a row, wherever it is.

import { button, byId, make, showDetails, showTip } from "./dom.js";
import { homeOf } from "./entries.js";
import { TRANSFORMS, withStep } from "./transforms.js";
import { counted } from "./units.js";

/** @typedef {import("./model.js").App} App */

/**
 * A function is shown with its callers and callees. A thread, a label or a wait keeps only its samples.
 * @type {(app: App, id: number) => void}
 */
export const openEntry = ({ model, set }, id) => {
  const { filter } = model.functions[id];
  const search = model.matches[id] ? {} : { search: "" };
  set({ view: "functions", ...(filter ?? { func: model.entries.keyOf(id), line: "", ...search }) });
};

/** The newer way to the clipboard does not work on a page that is served without TLS. @param {string[]} names */
export function copyStack(names) {
  const fill = (/** @type {ClipboardEvent} */ event) => {
    event.clipboardData?.setData("text/plain", `${names.join("\n")}\n`);
    event.preventDefault();
  };
  document.addEventListener("copy", fill);
  const isCopied = document.execCommand("copy");
  document.removeEventListener("copy", fill);
  showDetails([
    isCopied ? `Copied ${counted(names.length, "frames")}` : "The browser would not copy",
  ]);
}

/** @type {(app: App, id: number) => [string, () => void][]} */
const transformsOf = ({ model, set }, id) => {
  const func = model.entries.functionOf(id);
  const home = homeOf(model.functions[func]);
  const actions = /** @type {import("./transforms.js").Action[]} */ (Object.keys(TRANSFORMS));
  return actions
    .filter((action) => func && (action !== "package" || home))
    .map((action) => [
      action === "package" ? `Collapse ${home}` : TRANSFORMS[action][0],
      () => set({ ...withStep(model, action, func), zoom: "" }),
    ]);
};

/**
 * @param {App} app
 * @param {number} id
 * @param {string[]} stack innermost first, where it has one
 * @param {MouseEvent} [event] beside which the menu opens
 */
export function showActions(app, id, stack = [], event) {
  const { model, set } = app;
  const menu = /** @type {HTMLDialogElement} */ (byId("menu"));
  const { name, full = name, filter, line = "" } = model.functions[id];
  const func = model.entries.keyOf(model.entries.functionOf(id));
  /** @type {[string, () => void][]} */
  const actions = [
    [filter ? "Its functions" : "Callers and callees", () => openEntry(app, id)],
    ...transformsOf(app, id),
  ];
  if (!filter && !model.profile.diff)
    actions.splice(1, 0, [
      "Source",
      () => set({ view: "source", func, line: `${line}`, search: "" }),
    ]);
  if (stack.length) actions.push(["Copy its stack", () => copyStack(stack)]);
  actions.push(["Close", () => {}]);
  menu.replaceChildren(
    make("b", {}, full),
    ...actions.map(([label, act]) =>
      button(label, () => {
        menu.close();
        act();
      }),
    ),
  );
  menu.onclick = ({ target }) => target === menu && menu.close();
  showTip();
  menu.showModal();
  const [left, top] = event
    ? [event.clientX, event.clientY]
    : [innerWidth / 2 - menu.offsetWidth / 2, 120];
  menu.style.left = `${Math.max(Math.min(left, innerWidth - menu.offsetWidth), 0)}px`;
  menu.style.top = `${Math.max(Math.min(top, innerHeight - menu.offsetHeight), 0)}px`;
}
