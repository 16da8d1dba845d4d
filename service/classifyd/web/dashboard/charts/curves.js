// Learning curves. Only the lines are SVG, so that the labels keep their size at any width.

import { h, svg } from "../dom.js";
import { whole } from "../format.js";

const ERROR = {
  title: "Error",
  hint: "should fall",
  tick: String,
  series: [
    { key: "loss", name: "Training rows", style: "training" },
    { key: "validation_loss", name: "Rows kept aside", style: "held-out" },
  ],
};
const ACCURACY = {
  title: "Accuracy",
  hint: "should rise",
  tick: (share) => `${Number((share * 100).toFixed(2))}%`,
  series: [{ key: "validation_accuracy", name: "Rows kept aside", style: "held-out" }],
};

export const learningCurves = (history) =>
  h(
    "div.fields.wide.curves",
    [ERROR, ACCURACY].map((chart) => lineChart(chart, history)),
  );

function lineChart({ title, hint, tick, series }, history) {
  const lines = series
    .map((line) => ({ ...line, points: history.filter((entry) => entry[line.key] != null) }))
    .filter(({ points }) => points.length);
  if (!lines.length) return null;
  const values = lines.flatMap(({ key, points }) => points.map((entry) => entry[key]));
  const levels = roundTicks(Math.min(...values), Math.max(...values));
  const [bottom, top] = [levels[0], levels.at(-1)];
  const lastEpoch = history.at(-1).epoch;
  const across = (epoch) => epoch / lastEpoch;
  const up = (value) => (value - bottom) / (top - bottom);

  const path = ({ key, points, style }) => {
    const places = points.map((entry) => `${across(entry.epoch)},${1 - up(entry[key])}`);
    // The closing step of no length draws a dot when there is only one point.
    return svg("path", { class: style, d: `M${places.join("L")}h0` });
  };
  const legend = ({ name, style }) => h("span", { class: style }, name);
  const epochs = roundTicks(0, lastEpoch).filter((it) => it <= lastEpoch && Number.isInteger(it));
  return h(
    "figure.curve",
    h("figcaption", h("h3", title, " ", h("small", hint)), h("div.legend", lines.map(legend))),
    h(
      "div.plot",
      { role: "img", "aria-label": `${title} over ${whole(lastEpoch)} passes` },
      levels.map((level) => h("div.level", { "--at": up(level) }, h("span", tick(level)))),
      svg("svg", { viewBox: "0 0 1 1", preserveAspectRatio: "none" }, lines.map(path)),
      h(
        "div.ticks",
        epochs.map((epoch) => h("span", { "--at": across(epoch) }, whole(epoch))),
      ),
    ),
    h("small", "Passes over the rows (epochs)"),
  );
}

/** A few round values that span the range. */
function roundTicks(least, most) {
  if (least === most) [least, most] = most > 0 ? [0, most] : [0, 1];
  const rough = (most - least) / 5;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((multiple) => multiple * power >= rough * 0.999);
  const first = Math.floor(least / step);
  const length = Math.ceil(most / step - 1e-9) - first + 1;
  return Array.from({ length }, (_, place) => Number(((first + place) * step).toPrecision(12)));
}
