// How far to trust the profile.

import { make } from "./dom.js";
import { duration, grouped } from "./units.js";

/**
 * It never rounds up to the whole.
 * @type {(part: number, whole: number) => string}
 */
const modestShare = (part, whole) =>
  `${(part < whole ? Math.min((100 * part) / whole, 99.9) : 100).toFixed(1)}%`;

/** @param {import("./profile.js").Summary} summary */
export function qualityInBrief({ stacks, stacks_as_given, warnings: { length } }) {
  const count = stacks.complete + stacks.incomplete;
  const checked = count ? `${modestShare(stacks.complete, count)} whole stacks` : "no stacks";
  const whole = stacks_as_given ? "stacks as given" : checked;
  return length ? `${whole} · ${length} warning${length > 1 ? "s" : ""}` : whole;
}

/**
 * @param {import("./profile.js").Summary} summary
 * @param {number} independentSamples
 */
function qualityRows(summary, independentSamples) {
  const { frequency_hz, samples, processes, cpu_time_ns, stacks, frames } = summary;
  return [
    [
      "Sampler",
      [summary.sampler, frequency_hz && `${grouped(frequency_hz)} Hz`, summary.sampler_reason]
        .filter(Boolean)
        .join(", "),
    ],
    ["Samples", `${grouped(samples)} taken, ${grouped(summary.lost_samples)} lost`],
    [
      "Threads",
      `${grouped(summary.threads)}, in ${grouped(processes)} process${processes === 1 ? "" : "es"}`,
    ],
    [
      "CPU time",
      cpu_time_ns && summary.weight_unit === "nanoseconds"
        ? `${duration(cpu_time_ns / 1e3)} used, ${duration(summary.states.running / 1e3)} sampled`
        : "",
    ],
    [
      "Stacks",
      summary.stacks_as_given
        ? "as given, unchecked"
        : `${grouped(stacks.complete)} complete, ${grouped(stacks.incomplete)} cut, ${grouped(stacks.no_user_stack)} with no user stack`,
    ],
    ["Names", `${modestShare(frames.named, frames.total)} of frames`],
    [
      "Margin of error",
      independentSamples
        ? `at most ${(98 / Math.sqrt(independentSamples)).toFixed(1)} points on any share of the whole, 19 times in 20`
        : "",
    ],
  ].filter(([, text]) => text);
}

/** @param {import("./model.js").App} app */
export function qualityView({ model }) {
  const element = make("div", { class: "scroll prose", id: "quality", tabindex: 0 });
  function update() {
    const { summary, independentSamples } = model.event;
    if (!summary) return;
    const rows = qualityRows(summary, independentSamples).map(([label, text]) =>
      make("tr", {}, make("th", { scope: "row" }, label), make("td", {}, text)),
    );
    element.replaceChildren(make("h2", {}, "The whole recording"), make("table", {}, ...rows));
    if (summary.warnings.length)
      element.append(
        make("h2", {}, "Warnings"),
        ...summary.warnings.map((text) => make("p", {}, `⚠ ${text}`)),
      );
  }
  return { hint: "", element, update };
}
