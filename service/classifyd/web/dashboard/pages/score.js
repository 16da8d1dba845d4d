// The figures that a version is judged by, and what they rest on.

import { barList } from "../charts/bars.js";
import { h } from "../dom.js";
import { counted, decimal, percent, whole } from "../format.js";

/** When one class has this share of the rows, accuracy says little about the others. */
const DOMINANT_SHARE = 0.8;

/** The measures beside accuracy: key, name, format and meaning. */
export const MEASURES = [
  ["balanced_accuracy", "Balanced accuracy", percent, "Counts every class alike, however rare."],
  ["macro_f1", "Macro F1", decimal, "Weighs misses and false alarms. 1 is perfect."],
  ["log_loss", "Log loss", decimal, "Punishes being sure and wrong. 0 is perfect."],
  ["roc_auc", "ROC AUC", decimal, "How well it ranks the two classes. 0.5 is chance."],
];

/** Which rows a version's figures come from. */
export function heldOutRows({ metrics, rows }) {
  const count = counted(metrics.rows, "row");
  return metrics.rows >= rows
    ? `Measured on all ${count} in turn, each by a copy of the network that had not seen it.`
    : `Measured on ${count} that it had not seen.`;
}

export function scoreCard(metrics, source) {
  const present = metrics.per_class.filter(({ support }) => support);
  const classes = present.toSorted((a, b) => b.support - a.support);
  const rare = metrics.baseline_accuracy >= DOMINANT_SHARE && classes[1];
  const measure = ([key, name, format, meaning]) =>
    metrics[key] != null &&
    h("div", h("dt", name), h("dd", h("b", format(metrics[key])), h("small", meaning)));
  return h(
    "section.card",
    { "aria-label": "Accuracy" },
    h(
      "div.columns.score",
      rare ? rareClassScore(metrics, rare) : accuracyScore(metrics),
      barList("Against the baseline", [
        { label: "Accuracy", share: metrics.accuracy },
        {
          label: `Always saying “${classes[0].label}”`,
          share: metrics.baseline_accuracy,
          faint: true,
        },
      ]),
    ),
    h("p.muted", source),
    h("dl.measures", MEASURES.map(measure)),
  );
}

const headline = (share, text) => h("h2", h("span.figure", percent(share)), ` ${text}`);

function accuracyScore({ accuracy, baseline_accuracy: baseline, rows }) {
  return h(
    "div",
    headline(accuracy, "accuracy"),
    h("p", `It was right on ${whole(Math.round(accuracy * rows))} of ${counted(rows, "row")}.`),
    accuracy <= baseline && h("p.caution", "That is no better than always giving one answer."),
  );
}

function rareClassScore({ per_class: classes, confusion_matrix: matrix }, rare) {
  const place = classes.indexOf(rare);
  const found = matrix[place][place];
  const alarms = matrix.reduce((sum, counts) => sum + counts[place], -found);
  const rows = `${whole(found)} of the ${counted(rare.support, `“${rare.label}” row`)}`;
  return h(
    "div",
    headline(found / rare.support, `of “${rare.label}” found`),
    h("p", `It found ${rows}, with ${counted(alarms, "false alarm")}.`),
    found === 0 && h("p.caution", "Its accuracy comes only from that class being rare."),
  );
}
