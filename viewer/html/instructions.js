// A function's machine code, with what each instruction costs.

import { make } from "./dom.js";
import { numberHead, pickableRow, shareCell } from "./tables.js";
import { baseName } from "./units.js";

/** By their ids. @param {import("./model.js").Model} model */
function instructionCosts(model) {
  return model.remember("instructions", model.amountInputs, () => {
    const { amounts } = model;
    const { instruction, stack } = model.event.samples;
    const last = Math.max(
      0,
      ...model.profile.code.map(({ instructions }) => instructions.at(-1)?.id ?? 0),
    );
    const [costs, stacks] = [new Float64Array(last + 1), new Int32Array(last + 1)];
    for (let i = 0; last && i < instruction.length; i++) {
      costs[instruction[i]] += amounts[i];
      stacks[instruction[i]] = stack[i];
    }
    return { costs, stacks };
  });
}

/**
 * The frames of an instruction that a stack ends in: the innermost, and those that it was inlined into.
 * @type {(model: import("./model.js").Model, stack: number) => number[]}
 */
const framesAt = ({ event: { stacks }, profile }, stack) => {
  const found = [];
  for (; stack; stack = stacks.caller[stack]) {
    found.push(stacks.frame[stack]);
    if (!(profile.frames.how[stacks.frame[stack]] & 1)) break;
  }
  return found;
};

/**
 * The listing that has the most of the function's cost, with the line of its own that each sampled instruction is from.
 * @type {(model: import("./model.js").Model, func: number) => {code: import("./profile.js").Code, lines: Map<number, number>, cost: number} | undefined}
 */
const codeOf = (model, func) => {
  const { costs, stacks } = instructionCosts(model);
  const { frames } = model.profile;
  const listings = model.profile.code.map((code) => {
    const lines = new Map();
    let cost = 0;
    for (const { id } of code.instructions) {
      const own = framesAt(model, stacks[id]).find((frame) => frames.func[frame] === func);
      if (!own) continue;
      lines.set(id, frames.line[own]);
      cost += costs[id];
    }
    return { code, lines, cost };
  });
  return listings.filter(({ cost }) => cost).sort((a, b) => b.cost - a.cost)[0];
};

/**
 * Undefined if the page has none of the function's. The hottest of the chosen line's is selected.
 * @type {(app: import("./model.js").App, func: number, line: number) => HTMLElement | undefined}
 */
export const instructionTable = ({ model, set }, func, line) => {
  const found = codeOf(model, func);
  if (!found) return undefined;
  const { code, lines } = found;
  const { frames, files, functions } = model.profile;
  const { costs } = instructionCosts(model);
  const targets = new Set(code.instructions.map(({ target }) => target));
  const ofLine = code.instructions.filter(({ id }) => lines.get(id) === line);
  const hottest = (ofLine.length ? ofLine : code.instructions).reduce((a, b) =>
    costs[b.id] > costs[a.id] ? b : a,
  );
  const rows = code.instructions.flatMap(({ id, address, text, target, frame }, index) => {
    const way = !target ? " " : parseInt(target, 16) <= parseInt(address, 16) ? "↑" : "↓";
    const place =
      frame && frames.line[frame]
        ? `${baseName(files[frames.file[frame]].path)}:${frames.line[frame]}`
        : "";
    const cells = [
      shareCell(costs[id], model.tree.total[0]),
      make("td", { class: "code faint" }, `${targets.has(address) ? "→" : " "} ${address}`),
      make("td", { class: "code" }, `${way} ${text}`),
      make("td", { class: "faint" }, place),
    ];
    const row = pickableRow(
      `instruction ${id}`,
      cells,
      () => lines.get(id) && set({ line: `${lines.get(id)}` }),
    );
    row.setAttribute("aria-selected", `${id === hottest.id}`);
    row.classList.toggle("related", lines.get(id) === line);
    if (id === hottest.id) row.tabIndex = 0;
    const follows = !index || code.instructions[index - 1].id === id - 1;
    return follows ? [row] : [make("tr", { class: "skip" }, make("td", { colspan: 4 }, "⋯")), row];
  });
  const title = `Instructions of ${functions[frames.func[code.frame]].name}`;
  const head = make("tr", {}, numberHead("Self"), make("th", { colspan: 3 }, title));
  return make(
    "table",
    { id: "instructions", class: "listing", role: "grid", "aria-label": title },
    make("thead", {}, head),
    make("tbody", {}, ...rows),
  );
};
