// The Data tab: what each column is, the classes, and the files that the rows came from.

import { changeNetwork, list, send } from "../api.js";
import { fill, h } from "../dom.js";
import { counted, KINDS, moment } from "../format.js";
import { ask, choice, confirmDeletion } from "../parts/dialog.js";
import { card, select, table } from "../parts/elements.js";
import { exampleRows } from "../parts/examples.js";
import { action, reporting, toast } from "../parts/feedback.js";
import { batchId, dropZone, putBatch, settling } from "../parts/files.js";
import { warningList } from "../parts/warnings.js";
import { link, refresh } from "../router.js";
import { classesCard } from "./classes.js";

export async function dataTab(context) {
  const { network, path } = context;
  const batches = await list(`${path}/batches`);
  if (!network.rows) return [filesCard(context, batches), deletion(context)];
  return [
    h(
      "div.spread",
      h("p.lead", "Check how your table was understood. Changes count from the next training."),
      h("a.button.primary", { href: link(network.name, "train") }, "Continue to training"),
    ),
    h(
      "div.columns.uneven",
      columnsCard(network, await exampleRows(network, batches)),
      h("div.stack", classesCard(network), filesCard(context, batches)),
    ),
    deletion(context),
  ];
}

function columnsCard(network, examples) {
  const row = (name) => {
    const values = new Set(examples.map((example) => example.get(name)).filter(Boolean));
    const shown = h("small.examples", [...values].slice(0, 5).join(" · "));
    return [[name, shown], kindSelect(network, name)];
  };
  return card(
    "Columns",
    "Correct any kind that was guessed wrong: a postcode is a category, though it looks like a " +
      "number. Ignore whatever you would not know when you ask for a prediction.",
    table("Columns", ["Column", "Kind"], Object.keys(network.columns).map(row), "kinds"),
  );
}

function kindSelect(network, name) {
  const control = select({ "aria-label": `Kind of ${name}`, onchange: save }, []);
  let saved = network;
  let pending = 0;

  function show() {
    const corrected = Object.hasOwn(saved.column_overrides, name);
    const kinds = Object.entries(KINDS).map(([value, text]) => new Option(text, value));
    fill(control, kinds, corrected && new Option("Guess again", ""));
    control.value = saved.columns[name];
    control.classList.toggle("corrected", corrected);
  }

  async function save() {
    pending++;
    await reporting(control, async () => {
      saved = await changeNetwork(network.name, { columns: { [name]: control.value || null } });
      toast(`Saved the kind of ${name}.`);
    });
    if (--pending === 0) show();
  }

  show();
  return control;
}

function filesCard({ network, path }, batches) {
  const add = (file) =>
    settling(async (query) => {
      const id = await unclaimedId(batchId(file, query), batches);
      if (!id) return;
      const { rows } = await putBatch(network.name, id, file, query);
      await refresh();
      toast(`Stored ${counted(rows, "row")}.`);
    });
  const item = ({ id, rows, created_at: created, warnings }) => {
    const onclick = action(async () => {
      const loss = `Its ${counted(rows, "row")} will be erased. Trained versions stay as they are.`;
      if (!(await confirmDeletion(id, loss))) return;
      await send("DELETE", `${path}/batches/${id}`);
      await refresh();
    });
    return h(
      "li",
      h("div", h("strong", id), h("small", `${counted(rows, "row")} · ${moment(created)}`)),
      h("button.quiet", { onclick, "aria-label": `Delete ${id}` }, "Delete"),
      warningList(warnings),
    );
  };
  return card(
    "Files",
    ["Training uses all of them. Each needs the column ", h("strong", network.label), "."],
    batches.length > 0 && h("ul.rows", batches.map(item)),
    dropZone("Add rows", add),
  );
}

/** Two files may share a name, so nothing is replaced unasked. Null if the upload is called off. */
async function unclaimedId(id, batches) {
  const isTaken = (wanted) => batches.some((batch) => batch.id === wanted);
  if (!isTaken(id)) return id;
  const answer = await ask(
    `${id} is here already`,
    h("p", "Replace it if this is a newer copy. Keep both only if it holds different rows."),
    choice("Replace it", "replace", "primary"),
    choice("Keep both", "both"),
  );
  if (answer !== "both") return answer ? id : null;
  let copy = 2;
  while (isTaken(`${id}-${copy}`)) copy++;
  return `${id}-${copy}`;
}

function deletion({ network, path }) {
  const onclick = action(async () => {
    const loss = "Its rows and all its versions will be erased, and it will stop answering.";
    if (!(await confirmDeletion(network.name, loss))) return;
    await send("DELETE", path);
    location.hash = "#/";
    toast(`Deleted ${network.name}.`);
  });
  return h("section.stack", h("div", h("button", { onclick }, "Delete this network…")));
}
