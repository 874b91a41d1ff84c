// Saves a view as SVG, by having it draw on something that has a canvas's few methods that views use.

import { button, make, themed } from "./dom.js";

const SVG = "http://www.w3.org/2000/svg";

class Drawing {
  /**
   * @param {number} width
   * @param {number} height
   */
  constructor(width, height) {
    this.root = document.createElementNS(SVG, "svg");
    this.root.setAttribute("viewBox", `0 0 ${width} ${height}`);
    this.root.setAttribute("width", `${width}`);
    this.ruler = /** @type {CanvasRenderingContext2D} */ (make("canvas").getContext("2d"));
    this.fillStyle = this.strokeStyle = "";
    this.font = "11px system-ui, sans-serif";
    this.globalAlpha = 1;
    this.clearRect(0, 0, width, height);
  }

  /** @type {(tag: string, attributes: Record<string, string | number>) => Element} */
  add(tag, attributes) {
    const element = this.root.appendChild(document.createElementNS(SVG, tag));
    const opacity = this.globalAlpha < 1 ? { opacity: this.globalAlpha } : {};
    for (const [name, value] of Object.entries({ fill: this.fillStyle, ...opacity, ...attributes }))
      element.setAttribute(name, `${typeof value === "number" ? Number(value.toFixed(2)) : value}`);
    return element;
  }

  /** @type {(x: number, y: number, width: number, height: number, more?: Record<string, string>) => void} */
  fillRect(x, y, width, height, more = {}) {
    const top = Math.min(y, y + height);
    this.add("rect", { x, y: top, width: Math.max(width, 0), height: Math.abs(height), ...more });
  }

  /** @type {(x: number, y: number, width: number, height: number) => void} */
  rect(x, y, width, height) {
    this.fillRect(x, y, width, height);
  }

  /** @type {(x: number, y: number, width: number, height: number) => void} */
  strokeRect(x, y, width, height) {
    this.fillRect(x, y, width, height, { fill: "none", stroke: this.strokeStyle });
  }

  /** @type {(x: number, y: number, width: number, height: number) => void} */
  clearRect(x, y, width, height) {
    this.fillRect(x, y, width, height, { fill: themed("paper") });
  }

  /** @type {(text: string, x: number, y: number) => void} */
  fillText(text, x, y) {
    this.add("text", { x, y: y + 4, style: `font:${this.font}` }).textContent = text;
  }

  /** @param {string} text */
  measureText(text) {
    this.ruler.font = this.font;
    return this.ruler.measureText(text);
  }

  // Each rectangle of a path is filled as it is added.
  beginPath() {}
  fill() {}
}

/**
 * @param {() => {width: number, height: number}} sizeOf the whole view, with what is scrolled out of sight
 * @param {(context: CanvasRenderingContext2D) => void} draw
 */
export function saveButton(sizeOf, draw) {
  return button("Save as SVG", () => {
    const { width, height } = sizeOf();
    const drawing = new Drawing(width, height);
    drawing.add("title", {}).textContent = document.title;
    draw(/** @type {CanvasRenderingContext2D} */ (/** @type {unknown} */ (drawing)));
    const text = new XMLSerializer().serializeToString(drawing.root);
    const href = URL.createObjectURL(new Blob([text], { type: "image/svg+xml" }));
    make("a", { href, download: "takibi.svg" }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60000);
  });
}
