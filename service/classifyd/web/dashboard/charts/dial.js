// A chart on which a value is chosen: by dragging, or by typing it.

import { fill, h } from "../dom.js";
import { lineChart, percentTick } from "./lines.js";

const STEPS = 100;

export const numberInput = (attributes) =>
  h("input", { type: "number", step: "any", required: true, ...attributes });

/** The `fields`, what the value of `input` would do in words, and its dial. */
export function tryingOut(fields, input, describe, chart) {
  const outcome = h("output.outcome");
  const show = () => fill(outcome, input.validity.valid && describe(input.valueAsNumber));
  input.addEventListener("input", show);
  show();
  return h("div.columns.trial", h("div.stack", fields, outcome), chart);
}

/**
 * `toValue` and `toPlace` convert between values and places from 0 to 1. Each of the `lines` has
 * `at(value)`, a share. Dragging writes so many `digits` to `input`, and sends its "input" event.
 */
export function dial(input, { toValue, toPlace, digits, lines, ticks, tick, ...labels }) {
  const places = Array.from({ length: STEPS + 1 }, (_, step) => step / STEPS);
  const chart = lineChart({
    ...labels,
    lines: lines.map((line) => ({
      ...line,
      points: places.map((at) => [at, line.at(toValue(at))]),
    })),
    ticks: ticks.map((value) => [toPlace(value), tick(value)]),
    tick: percentTick,
    including: [0, 1],
  });
  const slider = h("input.dial", {
    type: "range",
    max: STEPS,
    "aria-label": labels.axis,
    oninput() {
      input.value = Number(toValue(slider.value / STEPS).toPrecision(digits));
      input.dispatchEvent(new Event("input", { bubbles: true }));
    },
  });
  const pointer = h("div.pointer");
  function follow() {
    const place = Math.min(Math.max(toPlace(input.valueAsNumber) || 0, 0), 1);
    // Moving the slider under the keys that are moving it would undo their small steps.
    if (document.activeElement !== slider) slider.value = place * STEPS;
    slider.setAttribute("aria-valuetext", input.value);
    pointer.style.setProperty("--at", place);
  }
  input.addEventListener("input", follow);
  follow();
  const plot = chart.querySelector(".plot");
  plot.removeAttribute("role");
  plot.append(slider, pointer);
  return chart;
}
