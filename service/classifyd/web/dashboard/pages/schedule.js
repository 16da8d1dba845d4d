// Which rows a network trains and is tested on, and when it trains by itself.

import { h } from "../dom.js";
import { card, field, select } from "../parts/elements.js";
import { columnSelect, countPart, policyForm } from "../parts/policy.js";

const SPLITS = [
  ["auto", "Chosen automatically"],
  ["rows", "Random rows"],
  ["time", "The latest rows"],
  ["group", "Whole groups"],
];
const WINDOWS = [
  ["", "All rows"],
  ["days", "The latest days"],
  ["rows", "The latest rows"],
];

export function scheduleCard(network) {
  const retraining = countPart(network, "retrain_after_rows", {
    label: "Train by itself after",
    none: "Never",
    help: "This many new or changed rows.",
  });
  const parts = [validationPart(network), windowPart(network), retraining];
  return card(
    "Rows and retraining",
    "These hold for every training, whoever starts it.",
    policyForm(network, parts),
  );
}

/** A list, and a second field that only some of its choices need. `adapt` says whether one does. */
function withDetail(label, choices, help, detail, adapt) {
  const show = () => (detail.hidden = detail.disabled = !adapt(choices.value));
  choices.addEventListener("change", show);
  show();
  const element = field(label, choices, help);
  choices.after(detail);
  return element;
}

function validationPart(network) {
  const by = select({}, SPLITS, network.validation.by);
  const column = columnSelect(network, "", network.validation.column);
  column.ariaLabel = "By column";
  const adapt = (split) => {
    column.required = split === "group";
    column.options[0].text = column.required ? "Choose a column…" : "By order of arrival";
    return split === "time" || split === "group";
  };
  const help = "Test it as it will be used: on later rows, or on new customers.";
  const read = () => ({
    validation: { by: by.value, column: (!column.hidden && column.value) || undefined },
  });
  return { element: withDetail("Test on", by, help, column, adapt), read };
}

function windowPart(network) {
  const [[unit, size] = []] = Object.entries(network.train_on ?? {});
  const units = select({}, WINDOWS, unit);
  const count = h("input", {
    type: "number",
    min: 1,
    required: true,
    value: size,
    placeholder: "How many",
    "aria-label": "How many",
  });
  const read = () => ({ train_on: units.value ? { [units.value]: count.valueAsNumber } : null });
  return {
    element: withDetail(
      "Train on",
      units,
      "Older rows are left out, but never deleted.",
      count,
      Boolean,
    ),
    read,
  };
}
