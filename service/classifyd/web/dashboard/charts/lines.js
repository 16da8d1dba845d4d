// A line chart. Only the lines are SVG, so that the labels keep their size at any width.

import { h, svg } from "../dom.js";

export const percentTick = (share) => `${Number((share * 100).toFixed(2))}%`;

/**
 * Each of the `lines` is {name, style, points}, and a point is [place, value], with places from 0
 * to 1. A null value leaves a gap. `ticks` are [place, text], and the scale takes in `including`.
 */
export function lineChart({ title, hint, lines, ticks, axis, tick = String, including = [] }) {
  const valuesOf = ({ points }) => points.flatMap(([, value]) => value ?? []);
  const drawn = lines.filter((line) => valuesOf(line).length);
  if (!drawn.length) return null;
  const values = [...drawn.flatMap(valuesOf), ...including];
  const levels = roundTicks(Math.min(...values), Math.max(...values));
  const up = (value) => (value - levels[0]) / (levels.at(-1) - levels[0]);

  function path({ points, style }) {
    // A step of no length draws a dot, so that a point without neighbours shows.
    const step = ([place, value], at) => {
      if (value == null) return "";
      const point = `${place},${1 - up(value)}`;
      return points[at - 1]?.[1] == null ? `M${point}h0` : `L${point}`;
    };
    const alone = (at) => points[at - 1]?.[1] == null && points[at + 1]?.[1] == null;
    const dots = points.map((point, at) => (alone(at) ? step(point, at) : ""));
    return [
      svg("path", { class: style, d: points.map(step).join("") }),
      dots.some(Boolean) && svg("path.dots", { class: style, d: dots.join("") }),
    ];
  }

  const legend = ({ name, style }) => name && h("span", { class: style }, name);
  return h(
    "figure.curve",
    h("figcaption", h("h3", title, " ", h("small", hint)), h("div.legend", drawn.map(legend))),
    h(
      "div.plot",
      { role: "img", "aria-label": `Chart: ${title}` },
      levels.map((level) => h("div.level", { "--at": up(level) }, h("span", tick(level)))),
      svg("svg", { viewBox: "0 0 1 1", preserveAspectRatio: "none" }, drawn.map(path)),
      h(
        "div.ticks",
        ticks.map(([place, text]) => h("span", { "--at": place }, text)),
      ),
    ),
    axis && h("small", axis),
  );
}

/** A few round values that span the range. */
export function roundTicks(least, most) {
  if (least === most) [least, most] = most > 0 ? [0, most] : [0, 1];
  const rough = (most - least) / 5;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((multiple) => multiple * power >= rough * 0.999);
  const first = Math.floor(least / step);
  const length = Math.ceil(most / step - 1e-9) - first + 1;
  return Array.from({ length }, (_, place) => Number(((first + place) * step).toPrecision(12)));
}
