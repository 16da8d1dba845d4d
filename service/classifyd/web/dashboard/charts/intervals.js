// The floor encoding: one output neuron, whose range is cut into an interval for each class.

import { h } from "../dom.js";
import { decimal } from "../format.js";

const MOST_NUMBERED_INTERVALS = 8;

/** It marks where the activation falls, which under a `decision` need not be the answer. */
export function intervals(classes, activation, [low, high]) {
  const at = (activation - low) / (high - low);
  const chosen = Math.min(Math.floor(at * classes.length), classes.length - 1);
  const edge = (place) => Number((low + ((high - low) * place) / classes.length).toFixed(3));
  const interval = (label, place) =>
    h("span", { class: place === chosen && "chosen", title: String(label) }, String(label));
  const steps = classes.length <= MOST_NUMBERED_INTERVALS ? classes.length : 1;
  const ticks = Array.from({ length: steps + 1 }, (_, step) =>
    h("span", { "--at": step / steps }, edge((step * classes.length) / steps)),
  );
  return h(
    "figure.intervals",
    h(
      "div",
      { "aria-hidden": "true" },
      h("div.marker", { "--at": at }, h("b", decimal(activation))),
      h("div.band", classes.map(interval)),
      h("div.ticks", ticks),
    ),
    h(
      "figcaption",
      `Its one output neuron gave ${decimal(activation)}. That falls between ${edge(chosen)} ` +
        `and ${edge(chosen + 1)}, the interval of ${classes[chosen]}.`,
    ),
  );
}
