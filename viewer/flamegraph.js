// The script inside takibi's SVG: hover, zoom and search. It draws the graph again from the data
// that src/format/svg.c embeds, which holds every frame, however narrow.
"use strict";

/**
 * @typedef {object} Data
 * @property {Record<"margin" | "row" | "header" | "footer" | "charWidth" | "narrowest", number>} layout
 * @property {string} unit
 * @property {[name: string, colour: string, origin?: string][]} captions
 * @property {number[]} nodes Three numbers a node, in preorder: 2 * caption + inlined, depth, total.
 */

/**
 * @typedef {object} Box
 * @property {number} caption
 * @property {boolean} inlined
 * @property {number} depth
 * @property {number} total
 * @property {number} self
 * @property {number} start The sum of everything to its left.
 * @property {number} parent
 * @property {number} end The index that follows its last descendant.
 */

(() => {
  const SVG = "http://www.w3.org/2000/svg";
  const HTML = "http://www.w3.org/1999/xhtml";
  const CONTROLS_WIDTH = 560;

  /** @param {string} id */
  const byId = (id) => /** @type {Element} */ (document.getElementById(id));

  /**
   * @param {Element} parent
   * @param {string} tag
   * @param {Record<string, string | number>} attributes
   * @param {string} [namespace]
   */
  function add(parent, tag, attributes, namespace = SVG) {
    const element = document.createElementNS(namespace, tag);
    for (const [name, value] of Object.entries(attributes)) {
      element.setAttribute(name, String(value));
    }
    parent.append(element);
    return element;
  }

  /** @param {number[]} nodes */
  function readBoxes(nodes) {
    /** @type {Box[]} */
    const boxes = [];
    /** @type {number[]} */
    const path = [];
    const count = nodes.length / 3;
    for (let index = 0; index < count; index++) {
      const [code, depth, total] = nodes.slice(index * 3, index * 3 + 3);
      for (const finished of path.splice(depth)) boxes[finished].end = index;
      const parent = depth ? path[depth - 1] : -1;
      let start = 0;
      if (depth) {
        start = boxes[parent].start + boxes[parent].total - boxes[parent].self;
        boxes[parent].self -= total;
      }
      const [caption, inlined] = [code >> 1, code % 2 === 1];
      boxes.push({ caption, inlined, depth, total, self: total, start, parent, end: count });
      path.push(index);
    }
    return boxes;
  }

  const data = /** @type {Data} */ (JSON.parse(byId("data").textContent ?? ""));
  const { margin, row, header, footer, charWidth, narrowest } = data.layout;
  const boxes = readBoxes(data.nodes);
  const frames = byId("frames");
  const root = /** @type {SVGSVGElement} */ (frames.parentNode);

  const holder = add(byId("header"), "foreignObject", { y: 36, width: CONTROLS_WIDTH, height: 34 });
  const controls = add(holder, "div", { id: "controls" }, HTML);
  const matched = add(controls, "span", { id: "matched", role: "status" }, HTML);
  const search = /** @type {HTMLInputElement} */ (
    add(controls, "input", { id: "search", type: "search", placeholder: "Search (regex)" }, HTML)
  );
  const reset = /** @type {HTMLButtonElement} */ (add(controls, "button", { id: "reset" }, HTML));
  reset.textContent = "Reset Zoom";
  const bottom = add(root, "g", {});
  add(bottom, "rect", { class: "band", y: 2, width: "100%", height: footer });
  const details = add(bottom, "text", { id: "details", x: margin, y: 19 });

  let zoom = 0;
  let height = 0;
  /** @type {boolean[]} */
  let matches = [];

  /**
   * @param {number} part
   * @param {number} whole
   */
  const percent = (part, whole) => `${(whole ? (100 * part) / whole : 0).toFixed(2)}%`;

  /** @param {Box} box */
  const amount = (box) =>
    `${box.total.toLocaleString("en-US")} ${data.unit}, ${percent(box.total, boxes[0].total)}`;

  /**
   * @param {string} text
   * @param {number} width
   */
  function fit(text, width) {
    const room = Math.floor((width - 6) / charWidth);
    if (room < 3) return "";
    const characters = [...text];
    return characters.length <= room ? text : `${characters.slice(0, room - 1).join("")}…`;
  }

  /**
   * @param {number} index
   * @param {number} x
   * @param {number} width
   */
  function drawBox(index, x, width) {
    const box = boxes[index];
    const [name, fill] = data.captions[box.caption];
    const y = height - footer - (box.depth + 1) * row;
    const group = add(frames, "g", { class: "frame", "data-index": index });
    group.classList.toggle("inlined", box.inlined);
    group.classList.toggle("ancestor", box.depth < boxes[zoom].depth);
    group.classList.toggle("match", matches[box.caption] === true);
    add(group, "title", {}).textContent = `${name} (${amount(box)})`;
    add(group, "rect", { x, y, width: width > 3 ? width - 1 : width, height: row - 1, fill });
    const label = fit(name, width);
    if (label) add(group, "text", { x: x + 3, y: y + 12 }).textContent = label;
  }

  /** Keeps the header and the details in view while a tall graph scrolls. */
  function pinBands() {
    const top = Math.max(0, Math.min(window.scrollY, height - viewport().height));
    const end = Math.min(height, top + viewport().height);
    byId("header").setAttribute("transform", `translate(0 ${top})`);
    bottom.setAttribute("transform", `translate(0 ${end - footer})`);
  }

  function viewport() {
    const { width, height } = window.visualViewport ?? { width: innerWidth, height: innerHeight };
    const scale = window.visualViewport?.scale ?? 1;
    return { width: Math.floor(width * scale), height: Math.floor(height * scale) };
  }

  function draw() {
    const width = Math.max(viewport().width, CONTROLS_WIDTH);
    const inner = width - 2 * margin;
    const focus = boxes[zoom];
    const scale = inner / focus.total;
    const visible = [];
    let rows = focus.depth + 1;
    for (let index = zoom; index < focus.end;) {
      const box = boxes[index];
      const shown = box.total * scale >= narrowest;
      if (shown) {
        visible.push(index);
        rows = Math.max(rows, box.depth + 1);
      }
      index = shown ? index + 1 : box.end;
    }

    // The graph grows from the bottom, so holding the distance to it keeps every row in place.
    const below = height ? height - window.scrollY : 0;
    height = Math.max(header + rows * row + footer, viewport().height);
    root.setAttribute("width", String(width));
    root.setAttribute("height", String(height));
    root.setAttribute("viewBox", `0 0 ${width} ${height}`);
    holder.setAttribute("x", String(width - margin - CONTROLS_WIDTH));
    frames.replaceChildren();
    for (let index = focus.parent; index >= 0; index = boxes[index].parent) {
      drawBox(index, margin, inner);
    }
    for (const index of visible) {
      drawBox(
        index,
        margin + (boxes[index].start - focus.start) * scale,
        boxes[index].total * scale,
      );
    }
    reset.disabled = zoom === 0;
    window.scrollTo(0, height - below);
    pinBands();
  }

  /**
   * The samples under a box that have a matching frame, each counted once.
   * @param {number} top
   */
  function matchedUnder(top) {
    for (let index = boxes[top].parent; index > 0; index = boxes[index].parent) {
      if (matches[boxes[index].caption]) return boxes[top].total;
    }
    let sum = 0;
    for (let index = top; index < boxes[top].end;) {
      const hit = matches[boxes[index].caption];
      if (hit) sum += boxes[index].total;
      index = hit ? boxes[index].end : index + 1;
    }
    return sum;
  }

  function update() {
    matches = [];
    matched.textContent = "";
    if (search.value) {
      try {
        // Lower case matches either case, as in most editors.
        const pattern = new RegExp(search.value, /(?<!\\)[A-Z]/.test(search.value) ? "" : "i");
        matches = data.captions.map(([name], caption) => caption > 0 && pattern.test(name));
        matched.textContent = `Matched: ${percent(matchedUnder(0), boxes[0].total)}`;
        if (zoom) matched.append(` (${percent(matchedUnder(zoom), boxes[zoom].total)} of zoom)`);
      } catch {
        matched.textContent = "Not a regular expression";
      }
    }
    draw();
  }

  /** @param {number} index */
  function zoomTo(index) {
    zoom = index;
    update();
  }

  /** @param {Event} event */
  function indexAt(event) {
    const group = /** @type {Element} */ (event.target).closest(".frame");
    return Number(group?.getAttribute("data-index"));
  }

  frames.addEventListener("click", (event) => zoomTo(indexAt(event) || 0));
  frames.addEventListener("mouseover", (event) => {
    const box = boxes[indexAt(event)];
    if (!box) return;
    const ofZoom = zoom && box.depth >= boxes[zoom].depth;
    const [name, , origin] = data.captions[box.caption];
    const figures =
      ` (${amount(box)}${ofZoom ? `, ${percent(box.total, boxes[zoom].total)} of zoom` : ""}` +
      `; self ${percent(box.self, boxes[0].total)}${box.inlined ? "; inlined" : ""}` +
      `${origin ? `; ${origin}` : ""})`;
    const room = viewport().width - 2 * margin - figures.length * charWidth;
    details.textContent = fit(name, room) + figures;
  });
  frames.addEventListener("mouseout", () => details.replaceChildren());
  reset.addEventListener("click", () => zoomTo(0));
  search.addEventListener("input", update);
  window.addEventListener("resize", draw);
  window.addEventListener("scroll", pinBands);
  window.addEventListener("keydown", (event) => {
    const find = event.key === "F3" || (event.key === "f" && (event.ctrlKey || event.metaKey));
    if (find || (event.key === "/" && event.target !== search)) {
      event.preventDefault();
      search.focus();
      search.select();
    } else if (event.key === "Escape") {
      event.preventDefault();
      const hadSearch = search.value !== "";
      search.value = "";
      zoomTo(hadSearch ? zoom : 0);
    }
  });

  draw();
  // The first drawing may have brought a scroll bar, which takes some of the width.
  if (viewport().width < root.width.baseVal.value) draw();
})();
