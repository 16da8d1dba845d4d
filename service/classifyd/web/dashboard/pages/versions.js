// The Versions tab: choose the live version, and compare two.

import { changeNetwork, download, send } from "../api.js";
import { fill, h } from "../dom.js";
import { counted, KINDS, moment, percent, settingName, settingValue, whole } from "../format.js";
import { ask, choice, confirmDeletion } from "../parts/dialog.js";
import { badge, card, hiddenText, table } from "../parts/elements.js";
import { action, toast } from "../parts/feedback.js";
import { versionSelect } from "../parts/version-picker.js";
import { link, refresh } from "../router.js";
import { MEASURES } from "./results.js";

const COMPARED = [["accuracy", "Accuracy", percent], ...MEASURES];

export function versionsTab(context) {
  const items = context.versions.toReversed().map((version) => versionItem(version, context));
  const lead = "The live version answers every prediction. Switching takes effect at once.";
  return [
    card("Versions", lead, h("ul.rows.versions", items)),
    context.versions.length > 1 && comparisonCard(context),
  ];
}

function versionItem({ version: number, live, created_at: created, metrics, rows }, context) {
  const { name, live_version: liveNumber } = context.network;
  const path = `${context.path}/versions/${number}`;
  const button = (selector, text, work) =>
    h(selector, { onclick: action(work), "aria-label": `${text}: version ${number}` }, text);

  async function promote() {
    await changeNetwork(name, { live_version: number });
    await refresh();
    document.getElementById(`version-${number}`)?.focus();
    toast(`Version ${number} is live.`);
  }

  async function save() {
    const format = await ask(
      `Export version ${number}`,
      h("p", "ONNX runs without classifyd. The other two can be imported into another service."),
      ["ONNX", "safetensors", "JSON"].map((text) => choice(text, text.toLowerCase())),
    );
    if (!format) return;
    const response = await send("GET", `${path}/export`, { query: { format } });
    await download(response, `${name}-${number}.${format}`);
  }

  async function remove() {
    if (!(await confirmDeletion(`version ${number}`, "It cannot be brought back."))) return;
    await send("DELETE", path);
    await refresh();
  }

  const href = link(name, "results", number);
  const origin = rows ? counted(rows, "row") : "imported";
  return h(
    "li",
    h(
      "div",
      h("a", { href, id: `version-${number}` }, `Version ${number}`),
      live && badge("Live", "good"),
      h("small", `${moment(created)} · ${origin}`),
    ),
    h("p", metrics ? [h("b", percent(metrics.accuracy)), " accuracy"] : "Not measured"),
    h(
      "div.actions",
      !live && button("button", number < liveNumber ? "Roll back" : "Make live", promote),
      button("button.quiet", "Export", save),
      !live && button("button.quiet", "Delete", remove),
    ),
  );
}

function comparisonCard({ versions, version }) {
  const other = versions.findLast((it) => it !== version);
  const pair = [version, other].sort((a, b) => a.version - b.version);
  const result = h("div", comparison(pair));
  const picker = (label, side) => {
    const onchange = ({ target }) => {
      pair[side] = versions.find((it) => it.version === Number(target.value));
      fill(result, comparison(pair));
    };
    return versionSelect({ "aria-label": label, onchange }, versions, pair[side]);
  };
  return card(
    "Compare",
    "Each was measured on the rows it kept aside, so a small gap may be chance.",
    h("div.pair", picker("First version", 0), picker("Second version", 1)),
    result,
  );
}

function comparison(pair) {
  const measures = COMPARED.flatMap(([key, name, format]) => {
    const values = pair.map(({ metrics }) => metrics?.[key]);
    if (values.every((value) => value == null)) return [];
    const best = (key === "log_loss" ? Math.min : Math.max)(...values);
    const differ = format(values[0]) !== format(values[1]);
    const cell = (value) => [format(value), differ && value === best && badge("Better", "good")];
    return [[name, ...values.map(cell)]];
  });
  const namesIn = (part) => [...new Set(pair.flatMap((it) => Object.keys(it[part])))];
  const row = (name, read) => [name, ...pair.map(read)];
  const differences = [
    row("Rows", ({ rows }) => whole(rows)),
    row("Classes", ({ classes }) => classes.join(", ")),
    ...namesIn("columns").map((name) =>
      row(`Column ${name}`, ({ columns }) => KINDS[columns[name]] ?? "Absent"),
    ),
    ...namesIn("settings").map((name) =>
      row(settingName(name), ({ settings }) => settingValue(settings[name])),
    ),
  ].filter(([, first, second]) => first !== second);
  const headings = [hiddenText("What"), ...pair.map(({ version }) => `Version ${version}`)];
  return [
    table("Comparison", headings, [...measures, ...differences], "comparison"),
    h("small", "Rows, classes, columns and settings are listed only where they differ."),
  ];
}
