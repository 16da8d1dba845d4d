// How a network turns probabilities into answers, and what each way would do.

import { changeNetwork } from "../api.js";
import { dial } from "../charts/dial.js";
import { roundTicks } from "../charts/lines.js";
import { fill, h } from "../dom.js";
import { counted, percent, whole } from "../format.js";
import { card, field, option } from "../parts/elements.js";
import { action, toast } from "../parts/feedback.js";
import { refresh } from "../router.js";

const MOST_COST = 100;

/** `tradeoffs` come from the version's held-out rows, and are null if it has none. */
export function decisionCard({ network, version }, tradeoffs) {
  const { miss_costs: costs, min_accuracy: promise } = network.decision ?? {};
  const costly = tradeoffs?.thresholds?.length ? rareClassCost : classCosts;
  const ways = [
    ["Give the likeliest class", "Every mistake counts alike.", { read: () => null }],
    [
      "Weigh the cost of a miss",
      "Find more of a class that matters.",
      costly(costs ?? {}, tradeoffs, version),
    ],
    [
      "Answer only when sure",
      "Promise an accuracy, and leave the rest.",
      promisedAccuracy(promise, tradeoffs),
    ],
  ];
  let chosen = ways[costs ? 1 : promise ? 2 : 0][2];
  const panel = h("div.stack", chosen.element);
  const save = h(
    "div.actions",
    { hidden: true },
    h("button.primary", "Answer this way"),
    h("small", "It applies at once, to every version."),
  );
  const radio = ([title, text, way]) => {
    const onchange = () => fill(panel, (chosen = way).element);
    return option(
      h("input", { type: "radio", name: "decision", checked: way === chosen, onchange }),
      title,
      text,
    );
  };
  const onsubmit = action(async () => {
    await changeNetwork(network.name, { decision: chosen.read() });
    await refresh();
    toast("It now answers this way.");
  });
  const choices = h(
    "div.fields.fitted",
    { role: "radiogroup", "aria-label": "How it answers" },
    ways.map(radio),
  );
  const form = h(
    "form.stack",
    { onsubmit, oninput: () => (save.hidden = false) },
    choices,
    panel,
    save,
  );
  return card("How it answers", "No retraining is needed to change this.", form);
}

const numberInput = (attributes) =>
  h("input", { type: "number", step: "any", required: true, ...attributes });

/** The field, what its value would do in words, and the curve. */
function tryingOut(label, input, describe, chart) {
  const outcome = h("output.outcome");
  const show = () => fill(outcome, input.validity.valid && describe(input.valueAsNumber));
  input.addEventListener("input", show);
  show();
  return h("div.columns.trial", h("div.stack", field(label, input), outcome), chart);
}

function rareClassCost(costs, { thresholds, label, share, rows, decided }, { classes }) {
  const costOf = (it) => (Object.hasOwn(costs, it) ? costs[it] : 1);
  const other = classes.find((it) => it !== label);
  const suggested = Math.min(Math.max(Math.round((1 - share) / share), 2), MOST_COST);
  const isSet = Object.keys(costs).length > 0;
  const value = isSet ? costOf(label) / costOf(other) : suggested;
  const input = numberInput({ value, min: 0.001 });
  function pointAt(cost) {
    const threshold = 1 / (1 + cost);
    const next = thresholds.findIndex((it) => it.threshold >= threshold);
    // Past the last point, no row would be named.
    if (next < 1) return thresholds[next] ?? { recall: 0 };
    const [below, above] = thresholds.slice(next - 1);
    const part = (threshold - below.threshold) / (above.threshold - below.threshold);
    const between = (key) => below[key] + part * (above[key] - below[key]);
    return { recall: between("recall"), precision: between("precision") };
  }
  const describe = (cost) => {
    // The curve is read between its points, but the cost in force has been measured exactly.
    const inForce = isSet && cost === value && decided?.per_class.find((it) => it.label === label);
    const { recall, precision } = inForce || pointAt(cost);
    const rare = Math.round(share * rows);
    const found = Math.round(recall * rare);
    const alarms = precision ? Math.round(found / precision) - found : 0;
    return [
      "It would find ",
      h("b", percent(recall)),
      ` of “${label}”: about ${whole(found)} of ${whole(rare)}, with `,
      h("b", counted(alarms, "false alarm")),
      ` in ${counted(rows, "row")}.`,
    ];
  };
  const chart = dial(input, {
    title: "What each cost does",
    axis: "Cost of a miss",
    toValue: (place) => MOST_COST ** place,
    digits: 2,
    toPlace: (cost) => Math.log(cost) / Math.log(MOST_COST),
    ticks: [1, 2, 5, 10, 20, 50, 100],
    tick: String,
    lines: [
      { name: "Found", at: (cost) => pointAt(cost).recall },
      { name: "Alarms that are right", style: "dashed", at: (cost) => pointAt(cost).precision },
    ],
  });
  const question = `Missing one “${label}” is as bad as how many false alarms?`;
  return {
    element: tryingOut(question, input, describe, chart),
    read: () => ({ miss_costs: { [label]: input.valueAsNumber } }),
  };
}

function classCosts(costs, _, { classes }) {
  const inputs = classes.map((it) => [
    String(it),
    numberInput({ min: 0.001, value: Object.hasOwn(costs, it) ? costs[it] : 1 }),
  ]);
  const read = () => {
    const given = inputs.map(([name, input]) => [name, input.valueAsNumber]);
    const unusual = given.filter(([, cost]) => cost !== 1);
    return unusual.length ? { miss_costs: Object.fromEntries(unusual) } : null;
  };
  const element = [
    h("p.muted", "How bad is it to miss a row of each class? 10 is ten times as bad as 1."),
    h(
      "div.fields.narrow",
      inputs.map(([name, input]) => field(name, input)),
    ),
  ];
  return { element, read };
}

function promisedAccuracy(promise = 0.95, tradeoffs) {
  const input = numberInput({ value: Number((promise * 100).toFixed(4)), min: 1, max: 100 });
  const read = () => ({ min_accuracy: Number((input.valueAsNumber / 100).toFixed(6)) });
  const label = "Share of its answers that must be right, in %";
  if (!tradeoffs) return { element: field(label, input), read };

  const keeping = (percentage) =>
    tradeoffs.coverage.filter((it) => it.promised >= percentage / 100);
  const answered = (percentage) => Math.max(0, ...keeping(percentage).map((it) => it.answered));
  const describe = (percentage) => {
    const point = keeping(percentage).find((it) => it.answered === answered(percentage));
    const most = Math.floor(1000 * Math.max(...tradeoffs.coverage.map((it) => it.promised))) / 10;
    if (!point)
      return h(
        "span.caution",
        `It would answer no row. This version can promise ${most}% at most.`,
      );
    return [
      "It would answer ",
      h("b", percent(point.answered)),
      " of the rows. On those kept aside, ",
      h("b", percent(point.accuracy)),
      " of these answers were right.",
    ];
  };
  // The curve is flat below the accuracy of answering everything, so it starts near there.
  const least = Math.min(
    10 * Math.floor(10 * Math.min(...tradeoffs.coverage.map((it) => it.promised))),
    90,
  );
  const chart = dial(input, {
    title: "What each promise costs",
    axis: "Promised accuracy",
    toValue: (place) => least + place * (100 - least),
    digits: 3,
    toPlace: (percentage) => (percentage - least) / (100 - least),
    ticks: roundTicks(least, 100).filter((percentage) => percentage >= least),
    tick: (percentage) => `${percentage}%`,
    lines: [{ name: "Rows answered", at: answered }],
  });
  return { element: tryingOut(label, input, describe, chart), read };
}
