// The Monitor tab: what the network is asked, how right it turns out to be, and what has changed.

import { call, get } from "../api.js";
import { barList } from "../charts/bars.js";
import { lineChart, percentTick } from "../charts/lines.js";
import { changesOnly, fill, h } from "../dom.js";
import { counted, percent, whole } from "../format.js";
import { badge, card, emptyState, folded, measures, select, table } from "../parts/elements.js";
import { reporting, toast } from "../parts/feedback.js";
import { dropZone, forEachFile } from "../parts/files.js";
import { countPart, keyPart, policyForm } from "../parts/policy.js";
import { sendFile } from "../parts/reading.js";
import { warningList } from "../parts/warnings.js";
import { link, refresh, watch } from "../router.js";

const PERIODS = [
  [1, "Last 24 hours"],
  [7, "Last 7 days"],
  [30, "Last 30 days"],
  [90, "Last 90 days"],
];
const MOST_LISTED = 8;
const DRIFTED = 1;

export async function monitorTab(context) {
  const { network, path, signal } = context;
  const report = h("div.stack");
  const period = select(
    { "aria-label": "Period", onchange: () => reporting(period, show) },
    PERIODS,
    7,
  );
  const draw = changesOnly((monitor) => {
    const body = monitor.predictions || monitor.outcomes ? activity(monitor) : silence(network);
    fill(report, warningList(monitor.alerts, network.name, "Alerts"), body);
  });

  async function show() {
    const days = period.value;
    const monitor = await get(`${path}/monitor`, { days });
    if (days === period.value) draw(monitor);
  }

  await show();
  // Redrawing would close a list that is being read.
  watch(signal, async () => report.querySelector("details[open]") || show());
  return [
    h("div.spread", h("p.lead", "How is it doing in use?"), period),
    report,
    outcomesCard(context, show),
  ];
}

const silence = ({ name }) =>
  emptyState(
    h("h2", "No predictions in this period"),
    "Once your programs ask it, this page shows how much, and warns you if their rows change.",
    h("a.button", { href: link(name, "try") }, "See how to ask it"),
  );

function activity(monitor) {
  const { predictions, unanswered, outcomes } = monitor;
  const figures = measures([
    ["Predictions", whole(predictions), "In this period."],
    unanswered > 0 && [
      "Left unanswered",
      percent(unanswered / predictions),
      "It was not sure enough.",
    ],
    outcomes
      ? [
          "Turned out right",
          percent(outcomes.accuracy),
          `Of ${counted(Math.round(outcomes.rows * outcomes.answered), "answer")} whose outcome is known.`,
        ]
      : ["Turned out right", "Not known", "Send back outcomes to find out."],
  ]);
  return [
    h("section.card", { "aria-label": "Activity" }, figures, charts(monitor)),
    h("div.columns.uneven", driftCard(monitor), answersCard(monitor)),
  ];
}

function charts({ series, step }) {
  const last = Math.max(series.length - 1, 1);
  const line = (key) => ({ points: series.map((it, at) => [at / last, it[key]]) });
  // Days are counted in UTC, and would be misnamed in another zone.
  const style =
    step === "hour" ? { hour: "numeric" } : { month: "short", day: "numeric", timeZone: "UTC" };
  const named = [0, Math.round(last / 2), last].filter((at) => series[at]);
  const ticks = named.map((at) => [
    at / last,
    new Date(series[at].start).toLocaleString(undefined, style),
  ]);
  const limit = {
    name: "Alert level",
    style: "dashed",
    points: [
      [0, DRIFTED],
      [1, DRIFTED],
    ],
  };
  const compact = (count) => count.toLocaleString("en", { notation: "compact" });
  return h(
    "div.fields.fitted.curves",
    lineChart({
      title: "Predictions",
      hint: `each ${step}`,
      lines: [line("predictions")],
      ticks,
      tick: compact,
      including: [0, 5],
    }),
    lineChart({
      title: "Turned out right",
      lines: [line("accuracy")],
      ticks,
      tick: percentTick,
      including: [1],
    }),
    series.some(({ drift }) => drift != null) &&
      lineChart({
        title: "Drift",
        hint: "worst column",
        lines: [line("drift"), limit],
        ticks,
        including: [0],
      }),
  );
}

function driftCard({ columns }) {
  const sorted = Object.entries(columns).sort(([, a], [, b]) => b.drift - a.drift);
  if (!sorted.length) return null;
  const state = ({ drift, drifted }) =>
    drifted
      ? badge("Changed", "active")
      : drift == null
        ? badge("Too few rows")
        : badge("Steady", "good");
  const row = ([name, column]) => [
    name,
    state(column),
    percent(column.missing),
    percent(column.unseen),
  ];
  const headings = ["Column", "State", "Empty", "New values"];
  return card(
    "Columns",
    "The rows it is asked about, against those it learned from.",
    folded(sorted, MOST_LISTED, "column", (some) =>
      table("Drift", headings, some.map(row), "figures"),
    ),
  );
}

function answersCard({ labels, predictions }) {
  const bars = Object.entries(labels).map(([label, count]) => ({
    label,
    share: count / predictions,
  }));
  bars.sort((a, b) => b.share - a.share);
  return (
    bars.length > 0 &&
    card(
      "Its answers",
      null,
      folded(bars, MOST_LISTED, ["class", "classes"], (some) => barList("Answers", some)),
    )
  );
}

function outcomesCard({ network, path }, show) {
  const notes = h("div");
  async function add(file) {
    const attempt = (query) => call("POST", `${path}/outcomes`, { body: file, query });
    const { matched, unmatched, warnings } = await sendFile(file, attempt);
    await show();
    const missed =
      unmatched > 0 &&
      h("p.notice", `${file.name}: ${counted(unmatched, "row")} matched no kept prediction.`);
    fill(notes, missed, warningList(warnings));
    toast(`Matched ${counted(matched, "outcome")}.`);
  }
  const recording = countPart(network, "record_days", {
    label: "Days to keep predictions",
    none: "Keep none",
    help: "Those that carry a key are kept, with their rows.",
  });
  return card(
    "Outcomes",
    "Keep its predictions, and send back the right answers when you learn them. They score it, and become rows to train on.",
    policyForm(network, [keyPart(network), recording], refresh),
    network.key &&
      network.record_days > 0 &&
      dropZone(`Add outcomes: rows of ${network.key} and ${network.label}`, (files) =>
        forEachFile(files, add),
      ),
    notes,
  );
}
