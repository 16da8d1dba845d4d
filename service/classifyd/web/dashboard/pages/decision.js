// How a network turns probabilities into answers, and what each way would do.

import { changeNetwork } from "../api.js";
import { dial, numberInput, tryingOut } from "../charts/dial.js";
import { roundTicks } from "../charts/lines.js";
import { fill, h } from "../dom.js";
import { percent } from "../format.js";
import { card, field, option } from "../parts/elements.js";
import { action, toast } from "../parts/feedback.js";
import { refresh } from "../router.js";
import { missCosts } from "./costs.js";

const USUAL_PROMISE = 95;

/** `tradeoffs` come from the version's held-out rows, and are null if it has none. */
export async function decisionCard(context, tradeoffs) {
  const { network } = context;
  const { miss_costs: costs, min_accuracy: promise } = network.decision ?? {};
  const ways = [
    ["Give the likeliest class", "Every mistake counts alike.", { read: () => null }],
    [
      "Weigh the cost of a miss",
      "Find more of a class that matters.",
      await missCosts(context, tradeoffs),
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

function promisedAccuracy(promise, tradeoffs) {
  const promisable = tradeoffs?.coverage.map((it) => it.promised) ?? [1];
  const most = Math.floor(1000 * Math.max(...promisable)) / 10;
  const suggested = Math.min(USUAL_PROMISE, Math.floor(most));
  const value = promise ? Number((promise * 100).toFixed(4)) : suggested;
  const input = numberInput({ value, min: 1, max: 100 });
  const read = () => ({ min_accuracy: Number((input.valueAsNumber / 100).toFixed(6)) });
  const label = "Share of its answers that must be right, in %";
  if (!tradeoffs) return { element: field(label, input), read };

  const keeping = (percentage) =>
    tradeoffs.coverage.filter((it) => it.promised >= percentage / 100);
  const answered = (percentage) => Math.max(0, ...keeping(percentage).map((it) => it.answered));
  const describe = (percentage) => {
    const point = keeping(percentage).find((it) => it.answered === answered(percentage));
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
  const least = Math.min(10 * Math.floor(10 * promisable[0]), 90);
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
  return { element: tryingOut(field(label, input), input, describe, chart), read };
}
