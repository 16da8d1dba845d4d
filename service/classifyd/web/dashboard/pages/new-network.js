// From a file to a network: see how it was read, pick the label, give it a name.

import { call, networkPath, send } from "../api.js";
import { fill, h } from "../dom.js";
import { counted } from "../format.js";
import { field, problemNote, scroller, select } from "../parts/elements.js";
import { action } from "../parts/feedback.js";
import { batchId, putBatch, settling } from "../parts/files.js";
import { link, refresh } from "../router.js";

const LIKELY_LABEL = /^(label|class|target|outcome|y)$/i;
const READ_OPTIONS = [
  ["_header_row", "Row with the column names", "Counted from 1; 0 if there is none."],
  ["_separator", "Separator", "One character, or tab."],
  ["_sheet", "Sheet", "For a workbook: its name or number."],
];

export async function newNetworkForm(file, takenNames) {
  const query = {};
  const label = select({ required: true, onchange: () => highlight(sample, label) }, []);
  const name = h("input", {
    value: freeName(file, takenNames),
    required: true,
    pattern: "[\\w\\-]{1,100}",
    spellcheck: "false",
  });
  const size = h("p.muted", file.name);
  const sample = h("div");

  async function read() {
    try {
      const preview = () => call("POST", "v1/previews", { body: file, query });
      show(await settling(preview, query));
    } catch (problem) {
      fill(label);
      fill(sample, problemNote(problem.message));
    }
  }

  function show(preview) {
    const { rows, columns } = preview;
    const likely = columns.find((it) => LIKELY_LABEL.test(it)) ?? "";
    const chosen = columns.includes(label.value) ? label.value : likely;
    fill(
      label,
      new Option("Choose a column…", ""),
      columns.map((it) => new Option(it, it)),
    );
    label.value = chosen;
    fill(size, `${file.name} · ${counted(rows, "row")} · ${counted(columns.length, "column")}`);
    fill(sample, sampleTable(preview, label));
    highlight(sample, label);
  }

  await read();
  const onsubmit = action(() => create(name.value, label.value, file, query));
  return [
    h("header", h("h1", "What should it predict?"), size),
    h(
      "form.card",
      { onsubmit },
      h(
        "div.fields.wide",
        field("Column to predict", label, "The label: the column that holds the right answers."),
        field("Name of the network", name, "Letters, digits, - and _."),
      ),
      sample,
      h(
        "div.actions",
        h("button.primary", "Create the network"),
        h("button.quiet", { type: "button", onclick: refresh }, "Use another file"),
      ),
    ),
    readingForm(query, read),
  ];
}

async function create(name, label, file, query) {
  await send("POST", "v1/networks", { json: { name, label } });
  try {
    await settling(() => putBatch(name, batchId(file, query), file, query), query);
  } catch (problem) {
    // A label cannot be changed, so the name is freed for another try.
    await send("DELETE", networkPath(name));
    throw problem;
  }
  location.hash = link(name, "data");
}

function freeName(file, takenNames) {
  const letters = file.name
    .split(".")[0]
    .normalize("NFKD")
    .replace(/\p{Mark}/gu, "");
  const stem =
    letters
      .match(/[\w-]+/g)
      ?.join("-")
      .slice(0, 90) ?? "network";
  let name = stem;
  for (let copy = 2; takenNames.includes(name); copy++) name = `${stem}-${copy}`;
  return name;
}

/** A click on a column picks it; the keyboard has the list above. */
function sampleTable({ columns, sample }, label) {
  const onclick = ({ target }) => {
    if (target.cellIndex === undefined) return;
    label.selectedIndex = target.cellIndex + 1;
    label.dispatchEvent(new Event("change"));
  };
  const head = h(
    "tr",
    columns.map((name) => h("th", { scope: "col" }, name)),
  );
  const body = sample.map((cells) =>
    h(
      "tr",
      cells.map((cell) => h("td", cell)),
    ),
  );
  const table = h("table.sample", { onclick }, h("thead", head), h("tbody", body));
  return scroller("The first rows", table);
}

function highlight(sample, label) {
  for (const cell of sample.querySelectorAll("th, td")) {
    cell.classList.toggle("chosen", cell.cellIndex + 1 === label.selectedIndex);
  }
  sample.querySelector("th.chosen")?.scrollIntoView({ block: "nearest", inline: "nearest" });
}

function readingForm(query, read) {
  const option = ([name, label, help]) => {
    const oninput = ({ target }) => {
      if (target.value) query[name] = target.value;
      else delete query[name];
    };
    // Read at once, so that the preview always shows what would be stored.
    return field(label, h("input", { value: query[name], oninput, onchange: read }), help);
  };
  return h(
    "details",
    h("summary", "Does the table look wrong?"),
    h("div.card", h("div.fields", READ_OPTIONS.map(option))),
  );
}
