// Which samples the reader's filters leave, and what each then counts for.

import { functionsTo, stagesOf } from "./transforms.js";

/** @typedef {import("./model.js").Model} Model */

const SECOND = 1e6;

/** The value of a label in one of the profile's sets, or undefined. @type {(set: string[], key: string) => string | undefined} */
export const valueIn = (set, key) =>
  set.find((label) => label.startsWith(`${key}=`))?.slice(key.length + 1);

/**
 * For each sample, whether every filter but those of time keeps it.
 * @type {(model: Model, event: import("./profile.js").Metric) => Uint8Array}
 */
export const chooseSamples = (model, event) => {
  const { label, states, wait } = model.state;
  const { stack, reason, labels } = event.samples;
  const chosen = new Uint8Array(stack.length);
  const hasReason = Uint8Array.from(model.profile.palette.reasons, ({ name }, index) =>
    Number(
      (states === "all" || (states === "cpu") === !index) &&
        (!wait || (wait === "-idle" ? name !== "idle" : name === wait)),
    ),
  );
  const hasLabel = Uint8Array.from(model.profile.labels, (set) =>
    Number(!label || set.includes(label)),
  );
  const [stages, lastStage] = [stagesOf(model, event), functionsTo(model, "focus").length];
  for (const thread of model.threads) {
    const ofProcess = hasLabel[model.profile.threads[thread].labels];
    const [first, end] = [event.ends[thread - 1] ?? 0, event.ends[thread]];
    if (ofProcess && !model.state.steps && !hasReason.includes(0)) {
      chosen.fill(1, first, end);
      continue;
    }
    for (let i = first; i < end; i++) {
      if (stages[stack[i]] === lastStage)
        chosen[i] = hasReason[reason[i]] & (ofProcess | hasLabel[labels[i]]);
    }
  }
  return chosen;
};

/**
 * A long wait counts for its part within the range and the band, rounded as in src/profile/filter.c.
 * @type {(model: Model) => Float64Array}
 */
export const amountsOf = (model) => {
  const { time, span, value } = model.event.samples;
  const { chosen, range, band } = model;
  const amounts = new Float64Array(time.length);
  const width = band.to - band.from;
  const bandUpTo = (/** @type {number} */ at) =>
    Math.floor(at / SECOND) * width + Math.min(Math.max((at % SECOND) - band.from, 0), width);
  const { from, to } = range;
  for (let i = 0; i < time.length; i++) {
    const start = time[i];
    if (!chosen[i] || start >= to) continue;
    if (span[i]) {
      const part = bandUpTo(Math.min(start + span[i], to)) - bandUpTo(Math.max(start, from));
      amounts[i] = Math.max(Math.round((value[i] * part) / span[i]), 0);
    } else if (start >= from) {
      if (width === SECOND || (start % SECOND >= band.from && start % SECOND < band.to))
        amounts[i] = value[i];
    }
  }
  return amounts;
};
