// The Results tab: how good a version is, and where it goes wrong.

import { call, get } from "../api.js";
import { barList } from "../charts/bars.js";
import { confusionCard } from "../charts/confusion.js";
import { fill, h } from "../dom.js";
import { counted, decimal, percent, whole } from "../format.js";
import { card, folded, table } from "../parts/elements.js";
import { dropZone, forEachFile } from "../parts/files.js";
import { showLeaderboard } from "../parts/leaderboard.js";
import { rereadButton, sendFile } from "../parts/reading.js";
import { versionPicker } from "../parts/version-picker.js";
import { warningList } from "../parts/warnings.js";
import { link } from "../router.js";
import { decisionCard } from "./decision.js";
import { heldOutRows, rareClass, scoreCard } from "./score.js";

const MOST_COLUMNS_SHOWN = 10;
const MOST_CLASSES_SHOWN = 12;
const HALF_WIDTH_MATRIX = 8;

export async function resultsTab(context) {
  const { network, version, pinned } = context;
  const [summary, report] = [h("div.stack"), h("div.stack")];
  const [tradeoffs, search] = await Promise.all([readTradeoffs(context), searchCard(version)]);

  function show(metrics, warnings, source) {
    const importance = importanceCard(version.importance);
    const scored = metrics?.accuracy != null;
    const silent =
      metrics && !scored && h("p.notice", source, " It was not sure enough to answer any of them.");
    fill(
      summary,
      scored && scoreCard(metrics, source),
      silent,
      warningList(warnings, network.name),
    );
    if (!scored) return fill(report, importance);
    const classes = metrics.per_class.map(({ label }) => String(label));
    const confusion = confusionCard(metrics.confusion_matrix, classes);
    const wide = classes.length > HALF_WIDTH_MATRIX && confusion.querySelector("table") && "single";
    const details = h("div.stack", perClassCard(metrics), importance);
    fill(report, h("div.columns", { class: wide }, confusion, details));
  }

  const metrics = tradeoffs?.decided ?? version.metrics;
  const undecided =
    network.decision &&
    !tradeoffs?.decided &&
    " These figures are of the likeliest class, whatever is chosen below.";
  show(metrics, version.warnings, metrics && [heldOutRows(version, metrics), undecided]);
  const decision = await decisionCard(context, tradeoffs);
  const neglects = version.warnings.some(({ code }) => code === "class_never_answered");
  const decisive = network.decision || neglects || (metrics && rareClass(metrics));
  const href = link(network.name, "try", pinned);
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
    summary,
    decisive ? [decision, report] : [report, decision],
    evaluationCard(context, (...result) => {
      show(...result);
      summary.scrollIntoView();
    }),
    search,
  ];
}

const readTradeoffs = ({ path, version }) =>
  version.metrics &&
  get(`${path}/versions/${version.version}/tradeoffs`).catch((problem) => {
    // An older version has figures, but not the answers behind them.
    if (problem.status !== 409) throw problem;
  });

/** Every file measured stays listed, and the last is shown in full. */
function evaluationCard({ path, version }, show) {
  const measured = h("ul.rows");

  async function evaluate(file, query = { _version: version.version }) {
    const attempt = () => call("POST", `${path}/evaluations`, { body: file, query });
    const result = await sendFile(file, attempt, query);
    const open = () =>
      show(
        result,
        result.warnings,
        `Measured on the ${counted(result.rows, "row")} in ${file.name}.`,
      );
    const item = h(
      "li",
      h("div", h("strong", file.name), h("small", `${percent(result.accuracy)} accuracy`)),
      h("button.quiet", { onclick: open, "aria-label": `Show ${file.name}` }, "Show"),
      rereadButton(file, query, evaluate),
    );
    measured.append(item);
    open();
  }

  return card(
    "Test it on other rows",
    "Use rows that it never trained on, with their right answers. They are not stored.",
    dropZone("Measure on a file", (files) => forEachFile(files, evaluate)),
    measured,
  );
}

async function searchCard(version) {
  const job = version.job && (await get(`v1/jobs/${version.job}`));
  if (!job?.search) return null;
  const board = showLeaderboard(h("div"), job.leaderboard);
  return card(
    "The search that found it",
    "Its trials were measured on other rows than the version.",
    board,
  );
}

function perClassCard({ per_class: classes }) {
  const many = classes.length > MOST_CLASSES_SHOWN;
  // A class without rows was not measured, so it is not weak.
  const strength = ({ support, f1 }) => (support ? (f1 ?? 0) : Infinity);
  const sorted = many ? classes.toSorted((a, b) => strength(a) - strength(b)) : classes;
  const row = ({ label, support, recall, precision, f1 }) => [
    String(label),
    whole(support),
    percent(recall),
    percent(precision),
    decimal(f1),
  ];
  const headings = ["Class", "Rows", "Recall", "Precision", "F1"];
  return card(
    "Class by class",
    [
      many && "The weakest first. ",
      "Recall: how much of the class it found. Precision: how often it was right to name it.",
    ],
    folded(sorted, MOST_CLASSES_SHOWN, ["class", "classes"], (some) =>
      table("Classes", headings, some.map(row), "figures"),
    ),
  );
}

function importanceCard(importance) {
  const shares = Object.entries(importance).sort(([, a], [, b]) => b - a);
  if (shares.length < 2) return null;
  const bars = shares.map(([label, share]) => ({ label, share }));
  const longest = bars[0].share || 1;
  return card(
    "What it relies on",
    "How much each column sways the answers.",
    folded(bars, MOST_COLUMNS_SHOWN, "column", (some) =>
      barList("Column importance", some, longest),
    ),
  );
}
