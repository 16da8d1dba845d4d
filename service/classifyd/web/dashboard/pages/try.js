// The Try tab: one row in a form, or a whole file.

import { call, download, newest, send } from "../api.js";
import { barList } from "../charts/bars.js";
import { intervals } from "../charts/intervals.js";
import { reasonBars } from "../charts/reasons.js";
import { fill, h } from "../dom.js";
import { percent } from "../format.js";
import { curlCard } from "../parts/curl.js";
import { breakable, card, problemNote } from "../parts/elements.js";
import { exampleRows } from "../parts/examples.js";
import { dropZone, forEachFile, stem } from "../parts/files.js";
import { rereadButton, sendFile } from "../parts/reading.js";
import { versionPicker } from "../parts/version-picker.js";
import { warningList } from "../parts/warnings.js";
import { refresh } from "../router.js";
import { rowFields } from "./row-form.js";

const MOST_CLASSES_SHOWN = 6;
const MOST_REASONS = 6;
/** Without it, Excel takes UTF-8 for the local code page. */
const BYTE_ORDER_MARK = "\ufeff";

/** The last network's row, which outlasts a change of tab or of version. */
let draft = {};

export async function tryTab(context) {
  const { network, version, pinned, signal } = context;
  const path = `${context.path}/predictions`;
  const examples = await exampleRows(network, (await newest(`${context.path}/batches`)).items);
  if (draft.of !== network.created_at)
    draft = { of: network.created_at, cells: new Map(), next: 0 };
  const used = Object.entries(version.columns).filter(([, kind]) => kind !== "ignore");
  const fields = rowFields(used, draft.cells, version);
  const answer = h("div.stack", { "aria-live": "polite" });
  // The page and the command ask alike: for the pinned version, or else for whichever is live.
  const asked = pinned || !version.live ? { _version: version.version } : {};
  const curl = asked._version
    ? curlCard(
        `${path}?_version=${version.version}`,
        `The same question, always to version ${version.version}.`,
      )
    : curlCard(path, "The same question, to whichever version is live.");
  let latest = 0;

  async function predict() {
    const json = { rows: [fields.read()] };
    const query = { ...asked, _probabilities: true, _activations: true, _explain: MOST_REASONS };
    const turn = ++latest;
    curl.show(json);
    const reply = await call("POST", path, { json, query }).catch((problem) => problem);
    if (turn !== latest || signal.aborted) return;
    const outdated =
      reply instanceof Error ? reply.status === 404 : reply.version !== version.version;
    if (outdated) return refresh();
    fill(
      answer,
      reply instanceof Error
        ? problemNote(reply.message)
        : prediction(reply, version, network.decision, draft.truth),
    );
  }

  function nextExample() {
    const example = examples[draft.next++ % examples.length];
    fields.show(example);
    draft.truth = example.get(network.label);
    return predict();
  }

  async function onsubmit(event) {
    event.preventDefault();
    await predict();
    answer.scrollIntoView({ block: "nearest" });
  }

  const oninput = ({ target }) => target.type === "search" || (draft.truth = null);
  const form = h(
    "form.stack",
    { onsubmit, oninput, onchange: predict },
    fields.element,
    h(
      "div.actions",
      h("button.primary", "Predict"),
      examples.length > 1 &&
        h("button.repeats", { type: "button", onclick: nextExample }, "Next example"),
    ),
  );
  if (draft.cells.size) await predict();
  else if (examples.length) await nextExample();
  else {
    fill(answer, h("p.muted", "Fill in the row, and the answer appears here."));
    curl.show({ rows: [fields.read()] });
  }
  const lead = h("p.lead", `Ask version ${version.version} about a row.`);
  return [
    h("div.spread", lead, versionPicker(context, "try")),
    h(
      "div.columns.asking",
      card("Row", "Leave a field empty if you do not know it.", form),
      card("Prediction", null, answer),
    ),
    curl.element,
    fileCard(path, asked),
  ];
}

function prediction(reply, { label: labelColumn, settings }, decision, truth) {
  const { labels, probabilities, activations, reasons, classes, warnings } = reply;
  // A probability of exactly 0 or 1 is rounding, never certainty.
  const chances = probabilities[0].map((share) => Math.min(Math.max(share, 1e-9), 1 - 1e-9));
  const likeliest = chances.indexOf(Math.max(...chances));
  const answered = labels[0] !== null;
  const chosen = answered ? classes.indexOf(labels[0]) : likeliest;
  const bars = classes.map((it, at) => ({
    label: `${it}`,
    share: chances[at],
    faint: at !== chosen,
  }));
  const ordered = settings.encoding === "floor";
  if (!ordered || bars.length > MOST_CLASSES_SHOWN) bars.sort((a, b) => b.share - a.share);
  const verdict = answered
    ? [h("output.figure", breakable(String(labels[0]))), ` ${percent(chances[chosen])} likely`]
    : [
        h("output.figure.withheld", "No answer"),
        " It is not sure enough to keep the promised accuracy.",
      ];
  return [
    h(
      "div",
      h("p.muted", labelColumn),
      h("p.verdict", verdict),
      (decision?.miss_costs || settings.class_weights) &&
        chosen !== likeliest &&
        h("p.muted", "Another class is likelier, but missing this one would cost more."),
      truth && h("p.muted", "In your table, this example is ", h("strong", truth), "."),
    ),
    warningList(warnings),
    barList("Probabilities", bars.slice(0, MOST_CLASSES_SHOWN)),
    ordered && intervals(classes, activations[0][0], settings.sigmoid_range),
    reasonBars(reasons[0], classes[chosen]),
  ];
}

function fileCard(path, asked) {
  const done = h("ul.rows");

  async function predictFile(file, query = { ...asked }) {
    const attempt = () =>
      send("POST", path, { body: file, query, headers: { Accept: "text/csv" } });
    const response = await sendFile(file, attempt, query);
    const name = `${stem(file)}-predictions.csv`;
    download(new Blob([BYTE_ORDER_MARK, await response.blob()]), name);
    const item = h(
      "li",
      h(
        "div",
        h("strong", name),
        h("small", `Answered by version ${response.headers.get("Classifyd-Version")}`),
      ),
      rereadButton(file, query, predictFile),
      warningList(JSON.parse(response.headers.get("Classifyd-Warnings") ?? "[]")),
    );
    done.append(item);
  }

  return card(
    "Many rows at once",
    "You get your rows back as CSV, with the answers added.",
    dropZone("Predict a whole file", (files) => forEachFile(files, predictFile)),
    done,
  );
}
