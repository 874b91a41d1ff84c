// All that the reader has chosen. It lives in the URL, so a link shows the same thing.

export const DEFAULTS = {
  view: "flame",
  search: "",
  from: "", // in seconds
  to: "",
  states: "all",
  thread: "", // a name, or "#" and an index
  split: "merged",
  hide: "", // kinds, with commas
  plumbing: "",
  layout: "flame",
  order: "top-down",
  sort: "name",
  zoom: "", // functions from the root, with dots
  func: "",
  rank: "self",
  side: "after",
  theme: "",
};

/** @typedef {typeof DEFAULTS} State */

export function readState() {
  const given = new URLSearchParams(location.hash.slice(1));
  const entries = Object.entries(DEFAULTS).map(([key, usual]) => [key, given.get(key) ?? usual]);
  return /** @type {State} */ (Object.fromEntries(entries));
}

/**
 * @param {State} state
 * @param {boolean} isStep whether Back should undo it
 */
export function writeState(state, isStep) {
  const usual = /** @type {Record<string, string>} */ (DEFAULTS);
  const changed = Object.entries(state).filter(([key, value]) => value !== usual[key]);
  const url = `#${new URLSearchParams(changed)}`;
  try {
    if (isStep) history.pushState(null, "", url);
    else history.replaceState(null, "", url);
  } catch {
    // A sandboxed preview, as in a mail program, has no history.
  }
}
