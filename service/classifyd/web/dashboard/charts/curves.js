// Learning curves.

import { h } from "../dom.js";
import { whole } from "../format.js";
import { lineChart, percentTick, roundTicks } from "./lines.js";

export function learningCurves(history) {
  const last = history.at(-1).epoch;
  const line = (key, name, style) => {
    const measured = history.filter((entry) => entry[key] != null);
    return { name, style, points: measured.map((entry) => [entry.epoch / last, entry[key]]) };
  };
  const epochs = roundTicks(0, last).filter((it) => it <= last && Number.isInteger(it));
  const shared = {
    ticks: epochs.map((epoch) => [epoch / last, whole(epoch)]),
    axis: "Passes over the rows (epochs)",
  };
  const errors = [
    line("loss", "Training rows", "dashed"),
    line("validation_loss", "Rows kept aside"),
  ];
  const accuracies = [line("validation_accuracy", "Rows kept aside")];
  return h(
    "div.fields.wide.curves",
    lineChart({
      ...shared,
      title: "Error",
      hint: "should fall; the best pass is kept",
      lines: errors,
      including: [0],
    }),
    lineChart({
      ...shared,
      title: "Accuracy",
      hint: "should rise",
      lines: accuracies,
      tick: percentTick,
    }),
  );
}
