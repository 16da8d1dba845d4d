// The Try tab: one row in a form, or a whole file.

import { call, download, list, send } from "../api.js";
import { barList } from "../charts/bars.js";
import { intervals } from "../charts/intervals.js";
import { fill, h } from "../dom.js";
import { percent } from "../format.js";
import { curlCard } from "../parts/curl.js";
import { card, field, problemNote } from "../parts/elements.js";
import { exampleRows } from "../parts/examples.js";
import { dropZone, settling } from "../parts/files.js";
import { versionPicker } from "../parts/version-picker.js";
import { warningList } from "../parts/warnings.js";

const PLACEHOLDERS = { number: "a number", date: "2025-12-31", text: "any text" };
const MOST_CLASSES_SHOWN = 8;

export async function tryTab(context) {
  const { network, version } = context;
  const path = `${context.path}/predictions`;
  const examples = await exampleRows(network, await list(`${context.path}/batches`));
  const used = Object.entries(version.columns).filter(([, kind]) => kind !== "ignore");
  const inputs = used.map(([name, kind], place) => columnInput(name, kind, place, version));
  const answer = h("div.stack", { "aria-live": "polite" });
  const curl = curlCard(version.live ? path : `${path}?_version=${version.version}`);
  let latest = 0;
  let shownExamples = 0;

  async function predict() {
    const row = Object.fromEntries(inputs.map(({ name, value }) => [name, value()]));
    const json = { rows: [row] };
    const query = { _version: version.version, _probabilities: true, _activations: true };
    const turn = ++latest;
    curl.show(json);
    const content = await call("POST", path, { json, query }).then(
      (reply) => prediction(reply, version),
      (problem) => problemNote(problem.message),
    );
    if (turn === latest) fill(answer, content);
  }

  function nextExample() {
    const example = examples[shownExamples++ % examples.length];
    for (const { name, input } of inputs) input.value = example.get(name) ?? "";
    return predict();
  }

  async function onsubmit(event) {
    event.preventDefault();
    await predict();
    answer.scrollIntoView({ block: "nearest" });
  }

  const form = h(
    "form.stack",
    { onsubmit, onchange: predict },
    h(
      "div.fields.narrow",
      inputs.map(({ element }) => element),
    ),
    h(
      "div.actions",
      h("button.primary", "Predict"),
      examples.length > 1 && h("button", { type: "button", onclick: nextExample }, "Next example"),
    ),
  );
  if (examples.length) await nextExample();
  else {
    fill(answer, h("p.muted", "Fill in the row, and the answer appears here."));
    curl.show({ rows: [Object.fromEntries(used.map(([name]) => [name, null]))] });
  }
  const lead = h("p.lead", `Ask version ${version.version} about a row.`);
  return [
    h("div.spread", lead, versionPicker(context, "try")),
    h(
      "div.columns",
      card("Row", "Leave a field empty if you do not know it.", form),
      card("Prediction", null, answer),
    ),
    curl.element,
    fileCard(path, version),
  ];
}

function columnInput(name, kind, place, { categories }) {
  const known = kind === "category" ? (categories[name] ?? []) : [];
  const choices = h(
    "datalist",
    { id: `values-${place}` },
    known.map((it) => new Option(it, it)),
  );
  const input = h("input", { list: known.length > 0 && choices.id, autocomplete: "off" });
  input.placeholder = PLACEHOLDERS[kind] ?? known.slice(0, 3).join(", ");
  const value = () => {
    const text = input.value.trim();
    return kind === "number" && /^-?\d+(\.\d+)?$/.test(text) ? Number(text) : text || null;
  };
  return { name, input, value, element: [field(name, input), choices] };
}

function prediction(reply, { label: labelColumn, settings }) {
  const { labels, probabilities, activations, classes, warnings } = reply;
  const chosen = classes.indexOf(labels[0]);
  // A probability of exactly 0 or 1 is rounding, never certainty.
  const chances = probabilities[0].map((share) => Math.min(Math.max(share, 1e-9), 1 - 1e-9));
  const bars = classes.map((it, at) => ({
    label: `${it}`,
    share: chances[at],
    faint: at !== chosen,
  }));
  const ordered = settings.encoding === "floor";
  if (!ordered || bars.length > MOST_CLASSES_SHOWN) bars.sort((a, b) => b.share - a.share);
  return [
    h(
      "div",
      h("p.muted", labelColumn),
      h("p.verdict", h("output.figure", String(labels[0])), ` ${percent(chances[chosen])} sure`),
    ),
    barList("Probabilities", bars.slice(0, MOST_CLASSES_SHOWN)),
    ordered && intervals(classes, chosen, activations[0][0], settings.sigmoid_range),
    warningList(warnings),
  ];
}

function fileCard(path, { version }) {
  const notes = h("div");
  async function predictFile(file) {
    const response = await settling((query) =>
      send("POST", path, {
        body: file,
        query: { ...query, _version: version },
        headers: { Accept: "text/csv" },
      }),
    );
    fill(notes, warningList(JSON.parse(response.headers.get("Classifyd-Warnings") ?? "[]")));
    await download(response, `${file.name.split(".")[0]}-predictions.csv`);
  }
  return card(
    "Many rows at once",
    "You get your rows back as CSV, with the answers added.",
    dropZone("Predict a whole file", predictFile),
    notes,
  );
}
