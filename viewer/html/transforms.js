// Changes to the stacks, which the reader makes one by one. The state has them as ACTION:KEY, with commas.

import { homeOf } from "./entries.js";

/** @typedef {keyof typeof TRANSFORMS} Action */

/** What each is called as a choice, and once it is made. */
export const TRANSFORMS = {
  focus: ["Focus on it", "Only under"],
  merge: ["Merge into its caller", "Merged"],
  drop: ["Drop its samples", "Without"],
  recursion: ["Collapse its recursion", "Recursion collapsed:"],
  package: ["Collapse its package", "Collapsed:"],
};

/**
 * A function that this profile lacks has the id 0.
 * @param {import("./model.js").Model} model
 */
export function stepsOf({ state, entries }) {
  return state.steps.split(",").flatMap((text) => {
    const [action, key] = /** @type {[Action, string]} */ (text.split(":"));
    return Object.hasOwn(TRANSFORMS, action) ? [{ text, action, func: entries.idOf(key) }] : [];
  });
}

/** @type {(model: import("./model.js").Model, action: Action) => number[]} */
export const functionsTo = (model, action) =>
  stepsOf(model)
    .filter((step) => step.action === action)
    .map(({ func }) => func || -1);

/** @type {(model: import("./model.js").Model, action: Action, func: number) => {steps: string}} */
export const withStep = ({ state, entries }, action, func) => ({
  steps: [...new Set([...state.steps.split(","), `${action}:${entries.keyOf(func)}`])]
    .filter(Boolean)
    .join(","),
});

/** @type {(model: import("./model.js").Model, step: {action: Action, func: number}) => string} */
export const stepName = ({ functions }, { action, func }) => {
  const subject = action === "package" ? homeOf(functions[func]) : functions[func].name;
  return `${TRANSFORMS[action][1]} ${func ? subject : "a function that is not here"}`;
};

/**
 * For each stack, how many of the functions to focus on it has passed, in their order; or -1 if it is dropped.
 * @type {(model: import("./model.js").Model, event: import("./profile.js").Metric) => Int8Array}
 */
export const stagesOf = (model, { stacks: { caller, frame } }) => {
  const [focused, dropped] = [functionsTo(model, "focus"), functionsTo(model, "drop")];
  const { func } = model.profile.frames;
  const stages = new Int8Array(caller.length);
  if (!focused.length && !dropped.length) return stages;
  const isDropped = new Uint8Array(model.profile.functions.length);
  for (const id of dropped) isDropped[id] = 1;
  for (let stack = 1; stack < caller.length; stack++) {
    const [own, stage] = [func[frame[stack]], stages[caller[stack]]];
    stages[stack] =
      stage < 0 || isDropped[own]
        ? -1
        : stage + Number(stage < focused.length && focused[stage] === own);
  }
  return stages;
};
