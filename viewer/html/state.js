// All that the reader has chosen.

export const DEFAULTS = {
  view: "flame",
  event: "", // a name
  label: "", // key=value
  search: "",
  from: "", // in seconds
  to: "",
  states: "all",
  wait: "", // a reason, or "-idle" for all but that one
  woken: "", // the sample whose waker the timeline shows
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
