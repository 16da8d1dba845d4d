// The Results tab: how good a version is, and where it goes wrong.

import { call } from "../api.js";
import { barList } from "../charts/bars.js";
import { confusion } from "../charts/confusion.js";
import { fill, h } from "../dom.js";
import { counted, decimal, percent, whole } from "../format.js";
import { card, table } from "../parts/elements.js";
import { dropZone, settling } from "../parts/files.js";
import { versionPicker } from "../parts/version-picker.js";
import { warningList } from "../parts/warnings.js";
import { link } from "../router.js";

const MOST_COLUMNS_SHOWN = 10;
const MOST_CLASSES_IN_HALF_WIDTH = 8;

/** The measures beside accuracy: key, name, format and meaning. */
export const MEASURES = [
  ["balanced_accuracy", "Balanced accuracy", percent, "Counts every class alike, however rare."],
  ["macro_f1", "Macro F1", decimal, "Weighs misses and false alarms. 1 is perfect."],
  ["log_loss", "Log loss", decimal, "Punishes being sure and wrong. 0 is perfect."],
  ["roc_auc", "ROC AUC", decimal, "How well it ranks the two classes. 0.5 is chance."],
];

export function resultsTab(context) {
  const { network, path, version } = context;
  const report = h("div.stack");

  function show(metrics, warnings, rows) {
    const importance = importanceCard(version.importance);
    const notes = warningList(warnings, network.name);
    if (!metrics) return fill(report, notes, importance);
    const details = h("div.stack", importance, perClassCard(metrics));
    const wide = metrics.per_class.length > MOST_CLASSES_IN_HALF_WIDTH && "single";
    fill(
      report,
      scoreCard(metrics, rows),
      notes,
      h("div.columns", { class: wide }, confusionCard(metrics), details),
    );
  }

  async function evaluate(file) {
    const evaluation = await settling((query) =>
      call("POST", `${path}/evaluations`, {
        body: file,
        query: { ...query, _version: version.version },
      }),
    );
    show(evaluation, evaluation.warnings, `in ${file.name}`);
    report.scrollIntoView();
  }

  show(version.metrics, version.warnings, "that were kept aside to test it");
  const href = link(network.name, "try", version.version);
  return [
    h(
      "div.spread",
      h("p.lead", `How good is version ${version.version}?`),
      h(
        "div.actions",
        versionPicker(context, "results"),
        h("a.button.primary", { href }, "Try a row"),
      ),
    ),
    report,
    card(
      "Test it on other rows",
      "Use rows that it never trained on, with their right answers. They are not stored.",
      dropZone("Measure on a file", evaluate),
    ),
  ];
}

function scoreCard(metrics, which) {
  const { accuracy, baseline_accuracy: baseline, rows, per_class: classes } = metrics;
  const commonest = classes.reduce((most, it) => (it.support > most.support ? it : most));
  const right = `It was right on ${whole(Math.round(accuracy * rows))} of ${counted(rows, "row")}`;
  const measure = ([key, name, format, meaning]) =>
    metrics[key] != null &&
    h("div", h("dt", name), h("dd", h("b", format(metrics[key])), h("small", meaning)));
  return h(
    "section.card",
    { "aria-label": "Accuracy" },
    h(
      "div.columns.score",
      h(
        "div",
        h("h2", h("span.figure", percent(accuracy)), " accuracy"),
        h("p.muted", `${right} ${which}.`),
        accuracy <= baseline && h("p.caution", "That is no better than always giving one answer."),
      ),
      barList("Against the baseline", [
        { label: "This version", share: accuracy },
        { label: `Baseline: always “${commonest.label}”`, share: baseline, faint: true },
      ]),
    ),
    h("dl.measures", MEASURES.map(measure)),
  );
}

const confusionCard = (metrics) =>
  card(
    "Where it goes wrong",
    "The confusion matrix: what each class was taken for.",
    confusion(
      metrics.confusion_matrix,
      metrics.per_class.map(({ label }) => String(label)),
    ),
  );

function perClassCard({ per_class: classes }) {
  const row = ({ label, support, recall, precision, f1 }) => [
    String(label),
    whole(support),
    percent(recall),
    percent(precision),
    decimal(f1),
  ];
  return card(
    "Class by class",
    "Recall: how much of the class it found. Precision: how often it was right to name it.",
    table("Classes", ["Class", "Rows", "Recall", "Precision", "F1"], classes.map(row), "figures"),
  );
}

function importanceCard(importance) {
  const shares = Object.entries(importance).sort(([, a], [, b]) => b - a);
  if (!shares.length) return null;
  const bars = shares.map(([label, share]) => ({ label, share }));
  const longest = bars[0].share || 1;
  const others = bars.splice(MOST_COLUMNS_SHOWN);
  return card(
    "What it relies on",
    "How much each column sways the answers.",
    barList("Column importance", bars, longest),
    others.length > 0 &&
      h(
        "details",
        h("summary", counted(others.length, "more column")),
        barList("Less important columns", others, longest),
      ),
  );
}
