// A flame graph on a canvas, with its pointer and its keys.

import { copyStack, openEntry, showActions } from "./actions.js";
import { Stage, showDetails, showTip, themed } from "./dom.js";
import { colourOf, colourOfShift } from "./palette.js";
import { NOT_INLINED, WAYS } from "./profile.js";
import { amount, percent, points, wholeAmount } from "./units.js";

const ROW = 19;
const MARGIN = 12;
const NARROWEST = 0.5;
const CHAR_WIDTH = 7.23;

/**
 * @typedef {{node: number, x: number, width: number}} Box
 *
 * @typedef {object} Showing
 * @property {number} [zoom]
 * @property {boolean} hangs
 * @property {number} [firstDepth] from which rows are drawn
 * @property {string} sort name, width or time
 * @property {boolean} [isUpward] so a box's parent is its callee
 * @property {(node: number) => string[]} [remarks] take the place of a box's figures
 */

/**
 * A name that is too long loses its package or its namespaces first.
 * @param {CanvasRenderingContext2D} context
 * @param {string} name
 * @param {number} width
 */
function fitted(context, name, width) {
  const room = Math.floor(width / CHAR_WIDTH);
  let text = name;
  while (text.length > room) {
    const outer = /^…?\w+(?:::|\.)(?=\w[\w$]*(?:<…>)?(?:::|[.#]))/.exec(text);
    if (!outer) break;
    text = `…${text.slice(outer[0].length)}`;
  }
  if (text.length > room) text = `${text.slice(0, room - 1)}…`;
  if (/^[ -~…]*$/.test(text)) return text;
  while (text.length > 2 && context.measureText(text).width > width) text = `${text.slice(0, -2)}…`;
  return text;
}

export class Flame {
  /**
   * @param {import("./model.js").App} app
   * @param {string} label
   * @param {(node: number) => void} pick for a click, or Enter
   */
  constructor(app, label, pick) {
    this.app = app;
    this.model = app.model;
    this.stage = new Stage(label);
    this.tree = app.model.tree;
    /** @type {Showing} */
    this.how = { hangs: false, sort: "" };
    this.zoom = 0;
    this.cursor = -1;
    this.hangs = false;
    this.firstDepth = 0;
    /** @type {Box[][]} */
    this.rows = [];
    /** @type {number[][]} Runs of boxes that are each too narrow to draw: a row, a start and a width. */
    this.crumbs = [];
    const { canvas, element } = this.stage;
    element.onscroll = () => this.draw();
    canvas.onmousemove = (event) => this.point(this.nodeAt(event), event);
    canvas.onmouseleave = () => this.point(-1);
    canvas.onclick = (event) => {
      const node = this.nodeAt(event);
      if (node >= 0 && (event.shiftKey || event.ctrlKey || event.metaKey))
        openEntry(app, this.tree.func[node]);
      else if (node >= 0) pick(node);
    };
    canvas.oncontextmenu = (event) => {
      const node = event.button === 2 || this.cursor < 0 ? this.nodeAt(event) : this.cursor;
      if (node < 0) return;
      event.preventDefault();
      this.showActions(node, event);
    };
    canvas.onkeydown = (event) => {
      const node = this.cursor < 0 ? this.zoom : this.cursor;
      if (event.ctrlKey || event.metaKey || event.altKey) return;
      if (event.key === "Enter") pick(node);
      else if (event.key === "f") openEntry(app, this.tree.func[node]);
      else if (event.key === "a") this.showActions(node);
      else if (event.key === "c") copyStack(this.stackOf(node));
      else if (event.key.startsWith("Arrow")) this.move(event.key);
      else return;
      event.preventDefault();
    };
  }

  /** Innermost first, with full names. @param {number} node */
  stackOf(node) {
    const names = this.tree.pathTo(node).map((step) => {
      const { name, full = name, line } = this.model.functions[this.tree.func[step]];
      return line ? name : full;
    });
    return this.how.isUpward ? names : names.reverse();
  }

  /**
   * @param {number} node
   * @param {MouseEvent} [event]
   */
  showActions(node, event) {
    showActions(this.app, this.tree.func[node], this.stackOf(node), event);
  }

  /**
   * @param {import("./tree.js").Tree} tree
   * @param {Showing} how
   */
  show(tree, how) {
    const { zoom = 0, hangs, firstDepth = 0 } = how;
    const { element } = this.stage;
    const isNew =
      tree !== this.tree || zoom !== this.zoom || hangs !== this.hangs || !element.scrollTop;
    const fromRoot = this.hangs
      ? element.scrollTop
      : element.scrollHeight - element.clientHeight - element.scrollTop;
    if (tree !== this.tree) this.cursor = this.cursor >= 0 && zoom ? zoom : -1;
    Object.assign(this, { tree, how, zoom, hangs, firstDepth });
    this.layOut();
    this.stage.resize((this.rows.length + 1) * ROW + 4);
    const wanted = isNew ? this.rowsToSkip() * ROW : fromRoot;
    element.scrollTop = hangs ? wanted : element.scrollHeight - element.clientHeight - wanted;
    this.draw();
    if (this.cursor >= 0 && tree.total[this.cursor]) showDetails(this.describe(this.cursor));
  }

  /** A long trunk is scrolled past, up to a little before where it branches. */
  rowsToSkip() {
    const full = this.stage.element.clientWidth - 2 * MARGIN;
    const narrowing = (/** @type {number} */ share) =>
      this.rows.filter((boxes) => boxes.some(({ width }) => width > share * full)).length;
    const beyond = narrowing(0.05) + 1 - Math.floor(this.stage.element.clientHeight / ROW);
    return this.firstDepth ? 0 : Math.max(0, Math.min(narrowing(0.45) - 5, beyond));
  }

  /**
   * Its children in their order. But for in time, those too narrow to draw are left for the end.
   * @param {number} parent
   * @param {number} scale
   */
  childrenOf(parent, scale) {
    const { tree, model } = this;
    const all = tree.children(parent);
    if (this.how.sort === "time") return { nodes: all.sort((a, b) => a - b), rest: 0 };
    const nodes = all.filter((node) => tree.total[node] * scale >= NARROWEST);
    const nameOf = (/** @type {number} */ node) => model.functions[tree.func[node]].name;
    const sumOf = (/** @type {number[]} */ list) =>
      list.reduce((sum, node) => sum + tree.total[node], 0);
    nodes.sort((a, b) => (nameOf(a) < nameOf(b) ? -1 : 1));
    if (this.how.sort === "width") nodes.sort((a, b) => tree.total[b] - tree.total[a]);
    return { nodes, rest: (sumOf(all) - sumOf(nodes)) * scale };
  }

  /** @type {(row: number, x: number, width: number) => void} */
  addCrumb(row, x, width) {
    const last = this.crumbs.at(-1);
    if (last?.[0] === row && x < last[1] + last[2] + NARROWEST) last[2] = x + width - last[1];
    else this.crumbs.push([row, x, width]);
  }

  layOut() {
    const { tree, zoom } = this;
    const width = this.stage.element.clientWidth - 2 * MARGIN;
    const scale = width / tree.total[zoom];
    const rows = [0, ...tree.pathTo(zoom)].map((node) => [{ node, x: MARGIN, width }]);
    this.crumbs = [];
    for (;;) {
      /** @type {Box[]} */
      const next = [];
      const row = rows.length - this.firstDepth;
      for (const box of rows[rows.length - 1]) {
        const { nodes, rest } = this.childrenOf(box.node, scale);
        let { x } = box;
        for (const node of nodes) {
          const own = tree.total[node] * scale;
          if (own >= NARROWEST) next.push({ node, x, width: own });
          else this.addCrumb(row, x, own);
          x += own;
        }
        if (rest >= 1) this.addCrumb(row, x, rest);
      }
      if (!next.length) break;
      rows.push(next);
    }
    this.rows = rows.slice(this.firstDepth);
  }

  /** @param {number} row */
  topOf(row) {
    const { scrollTop, scrollHeight } = this.stage.element;
    return (this.hangs ? 2 + row * ROW : scrollHeight - 2 - (row + 1) * ROW) - scrollTop;
  }

  painter() {
    const { tree, model } = this;
    const { matches } = model;
    const { palette } = model.profile;
    const { comparison } = model;
    return (/** @type {number} */ node) => {
      const func = tree.func[node];
      if (matches[func]) return palette.match;
      return comparison
        ? colourOfShift(palette, comparison.shiftOfNode(tree, node))
        : colourOf(palette, model.functions[func]);
    };
  }

  /** Of all its rows. */
  get size() {
    return { width: this.stage.element.clientWidth, height: this.rows.length * ROW + 4 };
  }

  /** @param {CanvasRenderingContext2D} context */
  drawAll(context) {
    const { height } = this.size;
    this.draw(context, this.hangs ? 2 : height - 2 - ROW, height);
  }

  draw(
    context = this.stage.clear(),
    base = this.topOf(0),
    height = this.stage.element.clientHeight,
  ) {
    const zoomRow = this.tree.pathTo(this.zoom).length - this.firstDepth;
    const step = this.hangs ? ROW : -ROW;
    const colour = this.painter();
    const paler = `rgba(255, 255, 255, ${1 - this.model.profile.palette.inlinedOpacity})`;
    context.font = '12px ui-monospace, "DejaVu Sans Mono", Menlo, Consolas, monospace';
    context.strokeStyle = themed("ink");
    context.lineWidth = 2;
    context.fillStyle = themed("line");
    for (const [row, x, width] of this.crumbs)
      context.fillRect(x, base + row * step, width + 0.5, ROW - 1);
    this.rows.forEach((boxes, row) => {
      const y = base + row * step;
      if (y < -ROW || y > height) return;
      for (const { node, x, width } of boxes) {
        const drawn = width > 2 ? width - 0.7 : width;
        context.fillStyle = colour(node);
        context.fillRect(x, y, drawn, ROW - 1);
        if (row < zoomRow || (this.tree.how[node] & (NOT_INLINED | 1)) === 1) {
          context.fillStyle = paler;
          context.fillRect(x, y, drawn, ROW - 1);
        }
        if (node === this.cursor) context.strokeRect(x + 1, y + 1, Math.max(drawn - 2, 0), ROW - 3);
        if (width < 28) continue;
        context.fillStyle = "#1c1917";
        context.fillText(
          fitted(context, this.model.functions[this.tree.func[node]].name, width - 8),
          x + 4,
          y + ROW / 2,
        );
      }
    });
  }

  /** @param {MouseEvent} event */
  nodeAt({ offsetX, offsetY }) {
    const row = Math.floor(
      (this.hangs ? offsetY - this.topOf(0) : this.topOf(0) + ROW - offsetY) / ROW,
    );
    return this.rows[row]?.find(({ x, width }) => offsetX >= x && offsetX < x + width)?.node ?? -1;
  }

  /** @param {number} node */
  describe(node) {
    const { tree, model } = this;
    const func = model.functions[tree.func[node]];
    const whole = model.tree.total[0];
    const zoomed = tree.total[this.zoom];
    const ofZoom = this.zoom
      ? `, ${percent(Math.min(tree.total[node], zoomed), zoomed)} of the zoom`
      : "";
    const lines = [
      func.name,
      ...(this.how.remarks?.(node) ?? [
        `${wholeAmount(tree.total[node], model.event)}, ${percent(tree.total[node], whole)} of all${ofZoom}`,
      ]),
    ];
    if (tree === model.tree)
      lines.push(
        `self ${amount(tree.self[node], model.event)}, ${percent(tree.self[node], whole)}`,
      );
    if (model.comparison) {
      const { before, after, isNoise } = model.comparison.shiftOfNode(tree, node);
      lines.push(
        `${percent(before, 1)} → ${percent(after, 1)} (${points(after - before)}${isNoise ? ", within noise" : ""})`,
      );
    }
    const ways = WAYS.filter((_, bit) => tree.how[node] & (1 << bit)).join(", ");
    return [...lines, (func.kind === "gem" && func.package) || (func.binary ?? ""), ways].filter(
      Boolean,
    );
  }

  /**
   * @param {number} node or -1
   * @param {MouseEvent} [event]
   */
  point(node, event) {
    const lines = node < 0 ? [] : this.describe(node);
    showTip(event, lines);
    this.stage.canvas.style.cursor = node < 0 ? "" : "pointer";
    if (node === this.cursor) return;
    this.cursor = node;
    showDetails(lines);
    this.draw();
  }

  /** @param {string} key */
  move(key) {
    const { rows, tree, cursor } = this;
    let row = rows.findIndex((boxes) => boxes.some(({ node }) => node === cursor));
    /** @type {Box | undefined} */
    let box;
    if (row < 0) {
      box = rows[(row = 0)]?.[0];
    } else if (key === "ArrowLeft" || key === "ArrowRight") {
      box =
        rows[row][
          rows[row].findIndex(({ node }) => node === cursor) + (key === "ArrowLeft" ? -1 : 1)
        ];
    } else if ((key === "ArrowDown") === this.hangs) {
      box = rows[++row]
        ?.filter(({ node }) => tree.parent[node] === cursor)
        .sort((a, b) => b.width - a.width)[0];
    } else {
      box = rows[--row]?.find(({ node }) => node === tree.parent[cursor]);
    }
    if (!box) return;
    const { element } = this.stage;
    const y = this.topOf(row);
    element.scrollTop += Math.min(y, 0) + Math.max(y + ROW - element.clientHeight, 0);
    this.point(box.node);
  }
}
