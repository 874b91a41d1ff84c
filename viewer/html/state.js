// All that the reader has chosen. A function or a box is named by its key: see entries.js.

export const DEFAULTS = {
  view: "flame",
  event: "", // a name
  theme: "",

  // These choose samples.
  label: "", // key=value
  from: "", // in seconds
  to: "",
  band: "", // FROM-TO, in milliseconds within each second
  states: "all",
  wait: "", // a reason, or "-idle" for all but that one
  thread: "", // a name, or "#" and an index

  // These shape their stacks.
  group: "", // thread, name, process, reason or label:KEY
  hide: "", // kinds, with commas
  plumbing: "",
  lines: "",
  wakers: "",
  steps: "", // see transforms.js

  // These are for a comparison.
  side: "after",
  measure: "", // shares or amounts
  swap: "",

  // These are for one view or another.
  search: "",
  layout: "flame",
  order: "top-down",
  sort: "name",
  zoom: "", // keys from the root, with dots
  func: "",
  line: "",
  rank: "self",
  woken: "", // the sample whose waker the timeline shows
  markers: "", // a search
};

/** @typedef {typeof DEFAULTS} State */
