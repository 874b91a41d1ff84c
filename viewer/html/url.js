// A page's state lives in its URL, so a link shows the same thing. Only what is not usual is there.

/** @type {<T extends Record<string, string>>(usual: T) => T} */
export const readState = (usual) => {
  const given = new URLSearchParams(location.hash.slice(1));
  const entries = Object.entries(usual).map(([key, value]) => [key, given.get(key) ?? value]);
  return Object.fromEntries(entries);
};

/**
 * @param {Record<string, string>} state
 * @param {Record<string, string>} usual
 * @param {boolean} isStep whether Back should undo it
 */
export function writeState(state, usual, isStep) {
  const changed = Object.entries(state).filter(([key, value]) => value !== usual[key]);
  const url = `#${new URLSearchParams(changed)}`;
  try {
    if (isStep) history.pushState(null, "", url);
    else history.replaceState(null, "", url);
  } catch {
    // A sandboxed preview, as in a mail program, has no history.
  }
}
