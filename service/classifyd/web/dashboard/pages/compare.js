// Two versions side by side.

import { get } from "../api.js";
import { fill, h } from "../dom.js";
import { counted, KINDS, percent, settingName, settingValue, whole } from "../format.js";
import { badge, card, folded, hiddenText, table } from "../parts/elements.js";
import { reporting } from "../parts/feedback.js";
import { versionSelect } from "../parts/version-picker.js";
import { MEASURES } from "./score.js";

const MOST_LINES = 10;
const COMPARED = [["accuracy", "Accuracy", percent], ...MEASURES];

export async function comparisonCard({ path, versions, pinned }) {
  const first = versions.find((it) => (pinned ? it.version === pinned : it.live)) ?? versions[0];
  const pair = [first, versions.find((it) => it !== first)].sort((a, b) => a.version - b.version);
  const result = h("div.stack");
  const onchange = () => reporting(result, show);
  const pickers = ["First version", "Second version"].map((label, side) =>
    versionSelect({ "aria-label": label, onchange }, versions, pair[side]),
  );

  async function show() {
    const read = await Promise.all(pickers.map(({ value }) => get(`${path}/versions/${value}`)));
    const current = read.every(({ version }, side) => version === Number(pickers[side].value));
    if (current) fill(result, comparison(read));
  }

  await show();
  return card("Compare", null, h("div.pair", pickers), result);
}

function comparison(pair) {
  const [first, second] = pair.map(({ validation }) => validation?.rows_id);
  const sameRows = Boolean(first) && first === second;
  const measures = COMPARED.flatMap(([key, name, format]) => {
    const values = pair.map(({ metrics }) => metrics?.[key]);
    if (values.every((value) => value == null)) return [];
    const best = (key === "log_loss" ? Math.min : Math.max)(...values);
    const differ = sameRows && format(values[0]) !== format(values[1]);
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
  ].filter(([, one, other]) => one !== other);
  const headings = [hiddenText("What"), ...pair.map(({ version }) => `Version ${version}`)];
  const tested = row("Measured on", ({ metrics }) =>
    metrics ? counted(metrics.rows, "row") : "Nothing",
  );
  return [
    sameRows
      ? h("p.muted", "Both were measured on the same rows. A small gap may still be chance.")
      : h(
          "p.notice",
          "They were not measured on the same rows, so these figures cannot say which is better. To find out, measure both on one file, under Results.",
        ),
    folded([tested, ...measures, ...differences], MOST_LINES, "difference", (some) =>
      table("Comparison", headings, some, "comparison"),
    ),
    h("small", "Rows, classes, columns and settings are listed only where they differ."),
  ];
}
