// The script inside takibi's SVG: hover, zoom and search. It draws the graph again from the data
// that src/draw/picture.c embeds. A fixed picture has a box for each node, and those are moved.
"use strict";

/**
 * @typedef {object} Data
 * @property {Record<"margin" | "row" | "header" | "footer" | "charWidth" | "narrowest", number>} layout
 * @property {boolean} isFixed
 * @property {string} unit
 * @property {string} ellipsis
 * @property {string} nameType
 * @property {[name: string, colour: string, remark?: string, full?: string][]} captions
 * @property {number[]} nodes In preorder: 2 * caption + inlined, depth, total, and in a fixed
 * picture the gap on its left.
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
  const CONTROLS_WIDTH = 330;
  const NARROWEST_PICTURE = 360;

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

  /**
   * @param {number[]} nodes
   * @param {number} stride
   */
  function readBoxes(nodes, stride) {
    /** @type {Box[]} */
    const boxes = [];
    /** @type {number[]} */
    const path = [];
    const count = nodes.length / stride;
    for (let index = 0; index < count; index++) {
      const [code, depth, total, gap = 0] = nodes.slice(index * stride, (index + 1) * stride);
      const neighbour = boxes[path[depth]];
      for (const finished of path.splice(depth)) boxes[finished].end = index;
      const parent = depth ? path[depth - 1] : -1;
      let start = 0;
      if (depth) {
        start = gap + (neighbour ? neighbour.start + neighbour.total : boxes[parent].start);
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
  const { isFixed, ellipsis } = data;
  const boxes = readBoxes(data.nodes, isFixed ? 4 : 3);
  const frames = byId("frames");
  const drawn = isFixed ? [...frames.children] : [];
  const root = /** @type {SVGSVGElement} */ (frames.parentNode);

  const holder = add(byId("header"), "foreignObject", {
    y: 2,
    width: CONTROLS_WIDTH,
    height: 34,
  });
  const controls = add(holder, "div", { id: "controls" }, HTML);
  const search = /** @type {HTMLInputElement} */ (
    add(controls, "input", { id: "search", type: "search", placeholder: "Search (regex)" }, HTML)
  );
  const ignoreCase = add(
    controls,
    "button",
    { id: "ignorecase", title: "Ignore case (Ctrl-I)" },
    HTML,
  );
  ignoreCase.textContent = "ic";
  const reset = /** @type {HTMLButtonElement} */ (add(controls, "button", { id: "reset" }, HTML));
  reset.textContent = "Reset Zoom";
  const bottom = add(root, "g", {});
  if (!isFixed) add(bottom, "rect", { class: "band", y: 2, width: "100%", height: footer });
  const details = add(bottom, "text", { id: "details", x: margin, y: isFixed ? footer / 2 : 19 });

  const matched = add(bottom, "text", {
    id: "matched",
    role: "status",
    "text-anchor": "end",
    y: isFixed ? footer / 2 : 19,
  });
  const headings = ["title", "subtitle"].flatMap((id) => {
    const element = /** @type {SVGTextElement | null} */ (root.querySelector(`#${id}`));
    return element ? [{ element, text: element.textContent ?? "" }] : [];
  });

  const ruler = /** @type {CanvasRenderingContext2D} */ (
    /** @type {HTMLCanvasElement} */ (document.createElementNS(HTML, "canvas")).getContext("2d")
  );
  const { fontSize, fontFamily } = getComputedStyle(frames.querySelector("text") ?? details);
  ruler.font = `${fontSize} ${fontFamily}`;

  let zoom = 0;
  let height = isFixed ? root.height.baseVal.value : 0;
  let ignoresCase = false;
  /** @type {boolean[]} */
  let matches = [];

  /**
   * @param {number} part
   * @param {number} whole
   */
  const percent = (part, whole) => `${(whole ? (100 * part) / whole : 0).toFixed(2)}%`;

  /** @param {number} count */
  const withUnit = (count) => {
    /** @type {Record<string, [number, Array<string>]>} */
    const scales = {
      bytes: [1024, ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"]],
      nanoseconds: [1000, ["ns", "µs", "ms", "s"]],
    };
    if (!Object.hasOwn(scales, data.unit))
      return `${count.toLocaleString("en-US")} ${count === 1 && data.unit === "samples" ? "sample" : data.unit}`;
    const [step, units] = scales[data.unit];
    const power = Math.min(
      Math.floor(Math.log(Math.max(count, 1)) / Math.log(step)),
      units.length - 1,
    );
    return `${Number((count / step ** power).toPrecision(3))} ${units[power]}`;
  };

  /** @param {Box} box */
  const amount = (box) => `${withUnit(box.total)}, ${percent(box.total, boxes[0].total)}`;

  /**
   * @param {string} text
   * @param {number} width
   */
  function fit(text, width) {
    const room = Math.floor((width - (isFixed ? 0 : 6)) / charWidth);
    if (room < 3) return "";
    const all = [...text];
    let count = all.length > room ? room - ellipsis.length : all.length;
    const shown = () => all.slice(0, count).join("") + (count < all.length ? ellipsis : "");
    while (count && ruler.measureText(shown()).width > width - 4) count--;
    return count ? shown() : "";
  }

  /**
   * Gives an element as much of the text as fits, and then all of the end.
   * @param {Element} element
   * @param {string} text
   * @param {number} room in pixels
   */
  function setFitting(element, text, room, end = "") {
    const measured = /** @type {SVGTextElement} */ (element);
    element.textContent = text + end;
    for (let kept = [...text]; kept.length && measured.getComputedTextLength() > room;) {
      kept = kept.slice(
        0,
        Math.min(kept.length - 1, (kept.length * room) / measured.getComputedTextLength()),
      );
      element.textContent = kept.join("") + ellipsis + end;
    }
  }

  /** The title gives way to the controls. @param {number} width */
  function placeHeadings(width) {
    holder.setAttribute("x", String(width - margin - CONTROLS_WIDTH));
    matched.setAttribute("x", String(width - margin));
    for (const { element, text } of headings) {
      const right = width - margin - (element.id === "title" ? CONTROLS_WIDTH : 0);
      setFitting(element, text, right - margin);
      if (isFixed)
        element.setAttribute(
          "x",
          String(Math.min(width / 2, right - element.getComputedTextLength() / 2)),
        );
    }
  }

  /**
   * @param {number} index
   * @param {number} x
   * @param {number} width
   */
  function moveBox(index, x, width) {
    const group = frames.appendChild(drawn[index]);
    const rect = /** @type {SVGRectElement} */ (group.querySelector("rect"));
    const label = fit(data.captions[boxes[index].caption][0], width);
    const y = rect.y.baseVal.value + rect.height.baseVal.value / 2 + 3;
    rect.setAttribute("x", String(x));
    rect.setAttribute("width", String(width));
    group.querySelector("text")?.remove();
    if (label) add(group, "text", { x: x + 3, y }).textContent = label;
    return group;
  }

  /**
   * @param {number} index
   * @param {number} x
   * @param {number} width
   */
  function makeBox(index, x, width) {
    const box = boxes[index];
    const [name, fill, , full = name] = data.captions[box.caption];
    const y = height - footer - (box.depth + 1) * row;
    const group = add(frames, "g", {});
    group.classList.toggle("inlined", box.inlined);
    add(group, "title", {}).textContent = `${full} (${amount(box)})`;
    add(group, "rect", { x, y, width: width > 3 ? width - 1 : width, height: row - 1, fill });
    const label = fit(name, width);
    if (label) add(group, "text", { x: x + 3, y: y + 12 }).textContent = label;
    return group;
  }

  /**
   * @param {number} index
   * @param {number} x
   * @param {number} width
   */
  function drawBox(index, x, width) {
    const group = (isFixed ? moveBox : makeBox)(index, x, width);
    group.setAttribute("data-index", String(index));
    group.classList.add("frame");
    group.classList.toggle("ancestor", boxes[index].depth < boxes[zoom].depth);
    group.classList.toggle("match", matches[boxes[index].caption] === true);
  }

  /** Keeps the header and the details in view while a tall graph scrolls. */
  function pinBands() {
    const top = Math.max(0, Math.min(window.scrollY, height - viewport().height));
    const end = Math.min(height, top + viewport().height);
    byId("header").setAttribute("transform", `translate(0 ${top})`);
    bottom.setAttribute("transform", `translate(0 ${end - footer})`);
  }

  /** The room that there is for the picture. */
  function viewport() {
    if (isFixed) return { width: root.width.baseVal.value, height: root.height.baseVal.value };
    const { width, height } = window.visualViewport ?? { width: innerWidth, height: innerHeight };
    const scale = window.visualViewport?.scale ?? 1;
    return { width: Math.floor(width * scale), height: Math.floor(height * scale) };
  }

  function draw() {
    const width = Math.max(viewport().width, isFixed ? 0 : NARROWEST_PICTURE);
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
    if (!isFixed) height = Math.max(header + rows * row + footer, viewport().height);
    root.setAttribute("width", String(width));
    root.setAttribute("height", String(height));
    root.setAttribute("viewBox", `0 0 ${width} ${height}`);
    placeHeadings(width);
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
    if (!isFixed) window.scrollTo(0, height - below);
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
        const isLower = !isFixed && !/(?<!\\)[A-Z]/.test(search.value);
        const pattern = new RegExp(search.value, ignoresCase || isLower ? "i" : "");
        matches = data.captions.map(
          ([name, , , full = name], caption) =>
            caption > 0 && (pattern.test(name) || pattern.test(full)),
        );
        matched.textContent = `Matched: ${percent(matchedUnder(0), boxes[0].total)}`;
        if (zoom) matched.append(` (${percent(matchedUnder(zoom), boxes[zoom].total)} of zoom)`);
      } catch {
        matched.textContent = "Not a regular expression";
      }
    }
    ignoreCase.setAttribute("aria-pressed", String(ignoresCase));
    draw();
    remember();
  }

  /**
   * Its place among its siblings at each depth, by which the address names it.
   * @param {number} index
   */
  function pathOf(index) {
    const places = [];
    for (; index > 0; index = boxes[index].parent) {
      let place = 0;
      for (let at = boxes[index].parent + 1; at < index; at = boxes[at].end) place++;
      places.unshift(place);
    }
    return places.join(".");
  }

  /** @param {string} path which, if it leads nowhere, gives the root */
  function boxAt(path) {
    let index = 0;
    for (const place of path ? path.split(".") : []) {
      const { end } = boxes[index++];
      for (let left = Number(place); left > 0 && index < end; left--) index = boxes[index].end;
      if (index >= end) return 0;
    }
    return index;
  }

  function remember() {
    const query = new URLSearchParams(location.search);
    for (const [key, value] of Object.entries({
      zoom: pathOf(zoom),
      s: search.value,
      ic: ignoresCase ? "1" : "",
    })) {
      if (value) query.set(key, value);
      else query.delete(key);
    }
    try {
      history.replaceState(null, "", `${query}` ? `?${query}` : location.pathname);
    } catch {
      // A picture that is embedded as data has no address of its own.
    }
  }

  function recall() {
    const query = new URLSearchParams(location.search);
    search.value = query.get("s") ?? "";
    ignoresCase = query.has("ic");
    zoom = boxAt(query.get("zoom") ?? "");
  }

  function toggleCase() {
    ignoresCase = !ignoresCase;
    update();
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

  frames.addEventListener("click", (event) => {
    // A box that is a link is followed, and zoomed into with Ctrl.
    if (drawn[indexAt(event)]?.localName === "a" && !(/** @type {MouseEvent} */ (event).ctrlKey))
      return;
    event.preventDefault();
    zoomTo(indexAt(event) || 0);
  });
  frames.addEventListener("mouseover", (event) => {
    const box = boxes[indexAt(event)];
    if (!box) return;
    const [name, , remark] = data.captions[box.caption];
    const room =
      viewport().width -
      3 * margin -
      /** @type {SVGTextElement} */ (matched).getComputedTextLength();
    if (isFixed) {
      const tooltip = drawn[indexAt(event)].querySelector("title")?.textContent ?? "";
      const start = tooltip.startsWith(name) ? name : tooltip;
      setFitting(details, `${data.nameType} ${start}`, room, tooltip.slice(start.length));
      return;
    }
    const ofZoom = zoom && box.depth >= boxes[zoom].depth;
    const figures =
      ` (${amount(box)}${ofZoom ? `, ${percent(box.total, boxes[zoom].total)} of zoom` : ""}` +
      `; self ${percent(box.self, boxes[0].total)}${box.inlined ? "; inlined" : ""}` +
      `${remark ? `; ${remark}` : ""})`;
    const isRoomy = (figures.length + Math.min(name.length, 20)) * charWidth < room;
    setFitting(details, name, room, isRoomy ? figures : ` (${amount(box)})`);
  });
  frames.addEventListener("mouseout", () => details.replaceChildren());
  reset.addEventListener("click", () => zoomTo(0));
  ignoreCase.addEventListener("click", toggleCase);
  search.addEventListener("input", update);
  window.addEventListener("resize", draw);
  window.addEventListener("scroll", pinBands);
  window.addEventListener("keydown", (event) => {
    const find = event.key === "F3" || (event.key === "f" && (event.ctrlKey || event.metaKey));
    if (find || (event.key === "/" && event.target !== search)) {
      event.preventDefault();
      search.focus();
      search.select();
    } else if (event.key === "i" && event.ctrlKey) {
      event.preventDefault();
      toggleCase();
    } else if (event.key === "Escape") {
      event.preventDefault();
      const hadSearch = search.value !== "";
      search.value = "";
      zoomTo(hadSearch ? zoom : 0);
    }
  });

  recall();
  update();
  // The first drawing may have brought a scroll bar, which takes some of the width.
  if (viewport().width < root.width.baseVal.value) draw();
})();
