// Colours. They differ in lightness or along the blue-orange axis, which colour blindness spares.

/** @type {Record<string, {label: string, hsl: number[], isMine?: boolean}>} */
export const KINDS = {
  app: { label: "App", hsl: [147, 52, 50], isMine: true },
  program: { label: "Program", hsl: [24, 95, 62], isMine: true },
  jit: { label: "Generated", hsl: [160, 45, 62], isMine: true },
  gem: { label: "Gems", hsl: [176, 48, 70] },
  stdlib: { label: "Standard library", hsl: [84, 52, 74] },
  extension: { label: "C extensions", hsl: [6, 74, 68] },
  vm: { label: "VM", hsl: [32, 66, 80] },
  library: { label: "Libraries", hsl: [44, 90, 66] },
  kernel: { label: "Kernel", hsl: [210, 70, 72] },
  marker: { label: "", hsl: [258, 62, 78] },
  incomplete: { label: "", hsl: [310, 46, 74] },
  thread: { label: "", hsl: [34, 10, 82] },
  runnable: { label: "", hsl: [56, 84, 68] },
  blocked: { label: "", hsl: [221, 20, 66] },
};

export const STATE_COLOURS = ["#f0803c", "#d9c21e", "#8a96b0"];
export const MATCH_COLOUR = "#e879f9";
export const NOISE_COLOUR = "#d8d3cb";

/**
 * The same name always gets the same colour, so that two graphs can be compared by eye.
 * @param {{name: string, kind: string}} func
 */
export function colourOf({ name, kind }) {
  const [hue, saturation, lightness] = KINDS[kind].hsl;
  let hash = 0;
  for (let i = 0; i < name.length; i++) hash = (hash * 31 + name.charCodeAt(i)) % 1009;
  const shift = name ? (hash % 11) - 5 : 0;
  return `hsl(${hue + shift} ${saturation}% ${lightness + shift * 0.7}%)`;
}

/** @param {number} growth from -1 for gone to 1 for new */
export function colourOfChange(growth) {
  return `hsl(${growth > 0 ? 18 : 210} 88% ${82 - 22 * Math.sqrt(Math.abs(growth))}%)`;
}
