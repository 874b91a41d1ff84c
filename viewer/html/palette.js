// Looks colours up in the palette that src/draw/palette.c puts in the page's data.

/**
 * @typedef {object} Palette
 * @property {Record<string, {label: string, shades: string[], isMine: boolean, canHide: boolean}>} kinds
 * @property {{name: string, colour: string}[]} reasons for waiting, after "running"
 * @property {number} usualShade
 * @property {string[]} grew from a little to a lot
 * @property {string[]} shrank
 * @property {string} noise
 * @property {string} match
 * @property {number} inlinedOpacity
 */

/** @type {(palette: Palette, func: {kind: string, shade?: number, colour?: string}) => string} */
export const colourOf = ({ kinds, usualShade }, { kind, shade = usualShade, colour }) =>
  colour ?? kinds[kind].shades[shade];

/** @type {(palette: Palette, shift: {before: number, after: number, isNoise: boolean}) => string} */
export const colourOfShift = ({ grew, shrank, noise }, { before, after, isNoise }) => {
  const strength = Math.sqrt(Math.abs(after - before) / (Math.max(before, after) || 1));
  return isNoise
    ? noise
    : (after > before ? grew : shrank)[Math.round(strength * (grew.length - 1))];
};
