// The cost of missing a class, chosen on a curve of what it would find.

import { get } from "../api.js";
import { dial, numberInput, tryingOut } from "../charts/dial.js";
import { fill, h } from "../dom.js";
import { counted, percent, whole } from "../format.js";
import { field, select } from "../parts/elements.js";
import { reporting } from "../parts/feedback.js";

const MOST_COST = 100;
const USUAL_COST = 5;

/** `tradeoffs` are null if the version kept no held-out rows, and there is then no curve. */
export async function missCosts({ network, path, version }, tradeoffs) {
  const names = version.classes.map(String);
  const inForce = costsInForce(network, names);
  const twoClasses = Boolean(tradeoffs?.thresholds);
  const costs = twoClasses ? asRatio(inForce, String(tradeoffs.label), names) : new Map(inForce);
  const first = twoClasses
    ? String(tradeoffs.label)
    : (names.find((name) => costs.has(name)) ?? mostMissed(version) ?? names[0]);
  const chooser = select(
    { onchange: () => reporting(chooser, show) },
    names.map((name) => [name, name]),
    first,
  );
  const chooserField = !twoClasses && field("Class to find more of", chooser);
  const element = h("div");
  let shown;

  async function show() {
    const label = chooser.value;
    const curve =
      tradeoffs && !twoClasses
        ? await get(`${path}/versions/${version.version}/tradeoffs`, { label })
        : tradeoffs;
    if (label !== chooser.value) return;
    const value = costs.get(label) ?? (costs.size ? 1 : suggestedCost(curve));
    const input = numberInput({ value, min: 0.001 });
    input.addEventListener("input", () => costs.set(label, input.valueAsNumber || 1));
    shown = { label, input };
    const question = field(`Missing one “${label}” is as bad as how many false alarms?`, input);
    const fields = [chooserField, question, otherCosts(costs, label)];
    const measured = inForce.size > 0 && curve && measuredPoint(curve, names.indexOf(label));
    const describe = (cost) => outcome(curve, (cost === value && measured) || pointAt(curve, cost));
    const focused = document.activeElement === chooser;
    const trial = curve && tryingOut(fields, input, describe, costDial(input, curve));
    fill(element, trial || h("div.fields", fields));
    if (focused) chooser.focus();
  }

  function read() {
    const all = new Map(costs).set(shown.label, shown.input.valueAsNumber);
    const unusual = [...all].filter(([, cost]) => cost !== 1);
    return unusual.length ? { miss_costs: Object.fromEntries(unusual) } : null;
  }

  await show();
  return { element, read };
}

/** By this version's names for the classes, which may be from before a renaming or after. */
function costsInForce({ decision, class_map: map }, names) {
  const renamed = (name) => String(Object.hasOwn(map, name) ? map[name] : name);
  const own = (name) =>
    names.includes(name) ? name : names.find((it) => renamed(it) === renamed(name));
  const costs = Object.entries(decision?.miss_costs ?? {});
  return new Map(costs.map(([name, cost]) => [own(name), cost]).filter(([name]) => name));
}

/** Between two classes, only the ratio of their costs matters. */
function asRatio(costs, label, names) {
  const other = names.find((name) => name !== label);
  return new Map(costs.size ? [[label, (costs.get(label) ?? 1) / (costs.get(other) ?? 1)]] : []);
}

function mostMissed({ metrics }) {
  const measured = metrics?.per_class.filter(({ support }) => support) ?? [];
  return measured.toSorted((a, b) => a.recall - b.recall)[0]?.label.toString();
}

/** The least whole cost that would halve the misses. */
function suggestedCost(curve) {
  if (!curve) return USUAL_COST;
  const wanted = (1 + pointAt(curve, 1).recall) / 2;
  let cost = 2;
  while (cost < MOST_COST && pointAt(curve, cost).recall < wanted) cost++;
  return cost;
}

/** The figures under the costs in force, which are exact where the curve is read between points. */
function measuredPoint({ decided, rows }, place) {
  if (!decided) return null;
  const flagged = decided.confusion_matrix.reduce((sum, counts) => sum + counts[place], 0);
  return { recall: decided.per_class[place].recall, flagged: flagged / rows };
}

function otherCosts(costs, label) {
  const others = [...costs].filter(([name, cost]) => name !== label && cost !== 1);
  const list = others.map(([name, cost]) => `“${name}” ${cost}`).join(", ");
  return others.length > 0 && h("small", `Other costs, which the curve leaves out: ${list}. 1 clears a cost.`);
}

function pointAt({ thresholds }, cost) {
  const threshold = 1 / (1 + cost);
  const next = thresholds.findIndex((it) => it.threshold >= threshold);
  // Past the last point, no row would be named.
  if (next < 1) return thresholds[next] ?? { recall: 0, flagged: 0 };
  const [below, above] = thresholds.slice(next - 1);
  const part = (threshold - below.threshold) / (above.threshold - below.threshold);
  const between = (key) => below[key] + part * (above[key] - below[key]);
  return { recall: between("recall"), precision: between("precision"), flagged: between("flagged") };
}

function outcome({ label, share, rows }, { recall, flagged }) {
  const size = Math.round(share * rows);
  if (!size) return `No “${label}” row was kept aside, so there is no telling what it would do.`;
  const found = Math.round(recall * size);
  const alarms = Math.max(Math.round(flagged * rows) - found, 0);
  return [
    "It would find ",
    h("b", percent(recall)),
    ` of “${label}”: about ${whole(found)} of ${whole(size)}, with `,
    h("b", counted(alarms, "false alarm")),
    ` in ${counted(rows, "row")}.`,
  ];
}

const costDial = (input, curve) =>
  dial(input, {
    title: "What each cost does",
    axis: "Cost of a miss",
    toValue: (place) => MOST_COST ** place,
    digits: 2,
    toPlace: (cost) => Math.log(cost) / Math.log(MOST_COST),
    ticks: [1, 2, 5, 10, 20, 50, 100],
    tick: String,
    lines: [
      { name: "Found", at: (cost) => pointAt(curve, cost).recall },
      {
        name: "Alarms that are right",
        style: "dashed",
        at: (cost) => pointAt(curve, cost).precision,
      },
    ],
  });
