// Small helpers for the page. Names only ever become text nodes.

/** In pixels. A finger or a hand slips by less. */
const LEAST_DRAG = 6;

/** @param {string} id */
export function byId(id) {
  const found = document.getElementById(id);
  if (!found) throw new Error(`no element called ${id}`);
  return found;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | number | boolean>} [attributes]
 * @param {...(Node | string)} children
 */
export function make(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, `${value}`);
  element.append(...children);
  return element;
}

/** @type {(label: string, action: () => void, pressed?: boolean) => HTMLButtonElement} */
export const button = (label, action, pressed) => {
  const element = make("button", { "data-key": label }, label);
  if (pressed !== undefined) element.setAttribute("aria-pressed", `${pressed}`);
  element.onclick = action;
  return element;
};

/**
 * Buttons of which one is pressed.
 * @param {Record<string, string>} labels by their values
 * @param {string} chosen
 * @param {(value: string) => void} choose
 */
export function choices(labels, chosen, choose) {
  return Object.entries(labels).map(([value, label]) =>
    button(label, () => choose(value), value === chosen),
  );
}

/** @param {string} colour */
export function swatch(colour) {
  const element = make("span", { class: "swatch" });
  element.style.background = colour;
  return element;
}

/**
 * Shows lines beside the pointer, the first in bold. With none, it hides them.
 * @param {MouseEvent} [event]
 * @param {string[]} [lines]
 */
export function showTip(event, lines = []) {
  const tip = byId("tip");
  tip.hidden = !event || !lines.length;
  if (!event || tip.hidden) return;
  tip.replaceChildren(
    make("b", {}, lines[0]),
    ...lines.slice(1).map((line) => make("div", {}, line)),
  );
  const above = event.clientY + 18 + tip.offsetHeight > innerHeight;
  tip.style.left = `${Math.max(0, Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 4))}px`;
  tip.style.top = `${above ? event.clientY - tip.offsetHeight - 8 : event.clientY + 18}px`;
}

/**
 * Sizes a canvas for the screen's pixels, and clears it.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 */
export function freshContext(canvas, width, height) {
  const [columns, lines] = [width, height].map((size) => Math.round(size * devicePixelRatio));
  if (canvas.width !== columns || canvas.height !== lines)
    Object.assign(canvas, { width: columns, height: lines });
  canvas.style.height = `${height}px`;
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context.clearRect(0, 0, width, height);
  context.font = "11px system-ui, sans-serif";
  context.textBaseline = "middle";
  return context;
}

/** @param {string} name of a variable of the style sheet's */
export function themed(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

/** A canvas that scrolls over more than a canvas can hold. */
export class Stage {
  /** @param {string} label */
  constructor(label) {
    this.canvas = make("canvas", {
      tabindex: 0,
      role: "application",
      "aria-label": label,
      "aria-describedby": "hint",
      "data-key": `${label} canvas`,
    });
    this.content = make("div", {}, this.canvas);
    this.element = make("div", { class: "stage" }, this.content);
  }

  /** @param {number} height */
  resize(height) {
    this.content.style.height = `${Math.max(height, this.element.clientHeight)}px`;
    this.canvas.style.height = `${this.element.clientHeight}px`;
  }

  clear() {
    return freshContext(this.canvas, this.element.clientWidth, this.element.clientHeight);
  }
}

/**
 * Calls `move` while the pointer is dragged over an element, and `end` when it is let go.
 * @param {HTMLElement} element
 * @param {(first: Point, last: Point) => void} move
 * @param {(first: Point, last: Point, isClick: boolean) => void} end
 */
export function onDrag(element, move, end) {
  /** @type {Point | null} */
  let first = null;
  element.addEventListener("pointerdown", ({ button: which, offsetX, offsetY, pointerId }) => {
    if (which) return;
    first = { offsetX, offsetY };
    element.setPointerCapture(pointerId);
  });
  element.addEventListener("pointermove", (event) => first && move(first, event));
  element.addEventListener("pointercancel", () => (first = null));
  element.addEventListener("pointerup", (event) => {
    const start = first;
    first = null;
    if (start)
      end(
        start,
        event,
        Math.hypot(event.offsetX - start.offsetX, event.offsetY - start.offsetY) < LEAST_DRAG,
      );
  });
}

/** @typedef {{offsetX: number, offsetY: number}} Point */

/** @param {string} chosen "dark", "light", or "" for the system's */
export function setTheme(chosen) {
  document.documentElement.dataset.theme =
    chosen || (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
}

/** @type {(...buttons: Node[]) => HTMLElement} */
export const switchOf = (...buttons) => make("span", { class: "switch" }, ...buttons);

/** @param {string[]} lines which a screen reader then reads out too */
export function showDetails(lines) {
  byId("details").textContent = lines.join(" · ");
}

/** @type {(value: number, least: number, most: number) => number} */
export const clamped = (value, least, most) => Math.min(Math.max(value, least), most);
