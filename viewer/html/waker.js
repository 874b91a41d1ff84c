// Who ended the wait that the reader has clicked on the timeline.

import { button, make } from "./dom.js";
import { duration } from "./units.js";

/**
 * Undefined if none was recorded. Its thread is -1 for an interrupt, or one outside the recording.
 * @param {import("./model.js").Model} model
 * @param {number} sample
 */
export function wakerOf({ profile, event, tracks }, sample) {
  const stack = event.samples.waker[sample];
  if (!stack) return undefined;
  let root = stack;
  while (event.stacks.caller[root]) root = event.stacks.caller[root];
  const frame = event.stacks.frame[root];
  const tid = profile.frames.line[frame];
  const { name } = profile.functions[profile.frames.func[frame]];
  const thread = tracks[profile.threads.findIndex((each) => tid && each.tid === tid)] ?? -1;
  return { name: name.slice(1, -1), stack, thread };
}

/** @type {(heading: string, names: string[], ...more: Node[]) => HTMLElement} */
const stackColumn = (heading, names, ...more) =>
  make(
    "div",
    {},
    make("div", { class: "tools" }, make("b", {}, heading), ...more),
    ...names.map((name) => make("div", { class: "name" }, name)),
  );

/** @param {import("./model.js").App} app */
export function wakerPane({ model, set }) {
  const element = make("div", { id: "waker", tabindex: 0 });
  const update = () => {
    const { samples } = model.event;
    const sample = Number(model.state.woken || NaN);
    element.hidden = !samples.reason[sample] || !model.amounts[sample];
    if (element.hidden) return;
    const { name } = model.profile.palette.reasons[samples.reason[sample]];
    const waker = wakerOf(model, sample);
    const thread = waker?.thread ?? -1;
    const missing = model.event.columns.has("waker")
      ? "No waker was seen for this wait"
      : "'takibi record --wakers' also records who ends each wait";
    const close = button("Close", () => set({ woken: "" }));
    const open = button("Flame graph of that thread", () =>
      set({ view: "flame", thread: `#${thread}`, wait: "", woken: "" }),
    );
    element.replaceChildren(
      stackColumn(
        `wait: ${name} for ${duration(samples.span[sample])}`,
        model.namesOn(samples.stack[sample]),
      ),
      stackColumn(
        waker?.name ?? missing,
        model
          .namesOn(waker?.stack ?? 0, thread < 0)
          .filter((each) => !each.startsWith("[woken by ")),
        ...(thread < 0 ? [] : [open]),
        close,
      ),
    );
  };
  return { element, update };
}
