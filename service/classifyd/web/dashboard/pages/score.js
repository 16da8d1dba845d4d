// The figures that a version is judged by, and what they rest on.

import { barList } from "../charts/bars.js";
import { h } from "../dom.js";
import { counted, decimal, percent, whole } from "../format.js";
import { measures, prose } from "../parts/elements.js";

/** When one class has this share of the rows, accuracy says little about the others. */
const DOMINANT_SHARE = 0.8;

/** The measures beside accuracy: key, name, format and meaning. */
export const MEASURES = [
  ["balanced_accuracy", "Balanced accuracy", percent, "Counts every class alike, however rare."],
  ["macro_f1", "Macro F1", decimal, "Weighs misses and false alarms. 1 is perfect."],
  ["log_loss", "Log loss", decimal, "Punishes being sure and wrong. 0 is perfect."],
  ["roc_auc", "ROC AUC", decimal, "How well it ranks the two classes. 0.5 is chance."],
];

/** Which rows a version's figures come from, and why those. */
export function heldOutRows({ rows, validation }, metrics) {
  const { by, column, reason } = validation ?? {};
  const count = counted(metrics.rows, "row");
  const which = {
    time: `the latest ${count}, by ${column ?? "order of arrival"}, before it had seen them`,
    group: `${count} whose ${column} it had not seen`,
  };
  const random =
    metrics.rows >= rows
      ? `all ${count} in turn, each kept aside while it was tested`
      : `${count} that it had not seen`;
  return [h("strong", `Measured on ${which[by] ?? random}.`), reason && [" ", prose(reason)]];
}

const byRows = ({ per_class: classes }) =>
  classes.filter(({ support }) => support).sort((a, b) => b.support - a.support);

/** The larger of the classes that accuracy hides, if there are any. */
export const rareClass = (metrics) =>
  metrics.baseline_accuracy >= DOMINANT_SHARE && byRows(metrics)[1];

export function scoreCard(metrics, source) {
  const { answered = 1 } = metrics;
  const rare = answered === 1 && rareClass(metrics);
  const measure = ([key, name, format, meaning]) =>
    metrics[key] != null && [name, format(metrics[key]), meaning];
  return h(
    "section.card",
    { "aria-label": "Accuracy" },
    h("div.columns.score", rare ? rareClassScore(metrics, rare) : accuracyScore(metrics)),
    h("p.muted.source", source),
    measures([
      answered < 1 && ["Answered", percent(answered), "It was not sure of the other rows."],
      ...MEASURES.map(measure),
    ]),
  );
}

const headline = (share, text) =>
  h("h2", h("span.figure", { class: !share && "nothing" }, percent(share)), ` ${text}`);

const expectation = ({ accuracy_interval: range }) =>
  range && `On more rows like these, expect an accuracy of ${range.map(percent).join(" to ")}. `;

function accuracyScore(metrics) {
  const { accuracy, baseline_accuracy: baseline, confusion_matrix: matrix } = metrics;
  const answers = matrix.flat().reduce((sum, count) => sum + count);
  const right = whole(Math.round(accuracy * answers));
  const bars = barList("Against the baseline", [
    { label: "This version", share: accuracy },
    { label: `Always saying “${byRows(metrics)[0].label}”`, share: baseline, faint: true },
  ]);
  return [
    h(
      "div",
      headline(accuracy, "accuracy"),
      h("p", `Of its ${counted(answers, "answer")}, ${right} were right.`),
      accuracy <= baseline && h("p.caution", "That is no better than always giving one answer."),
    ),
    h("div.stack", bars, h("small", expectation(metrics))),
  ];
}

function rareClassScore(metrics, rare) {
  const { per_class: classes, confusion_matrix: matrix, baseline_accuracy: baseline } = metrics;
  const place = classes.indexOf(rare);
  const found = matrix[place][place];
  const alarms = matrix.reduce((sum, counts) => sum + counts[place], -found);
  const rows = `${whole(found)} of the ${counted(rare.support, `“${rare.label}” row`)}`;
  const [common] = byRows(metrics);
  const bar = (it) => ({ label: `“${it.label}” found`, share: it.recall, faint: it === common });
  const caveat = `Accuracy says little here: always saying “${common.label}” scores ${percent(baseline)}, and this version ${percent(metrics.accuracy)}. `;
  return [
    h(
      "div",
      headline(rare.recall, `of “${rare.label}” found`),
      h("p", `It found ${rows}, with ${counted(alarms, "false alarm")}.`),
    ),
    h(
      "div.stack",
      barList("Found", [rare, common].map(bar)),
      h("small", caveat, expectation(metrics)),
    ),
  ];
}
