// The Data tab: what each column is, the classes, and the files that the rows came from.

import { batchPath, call, list, newest, send } from "../api.js";
import { h } from "../dom.js";
import { batchName, counted, moment } from "../format.js";
import { ask, choice, confirmDeletion } from "../parts/dialog.js";
import { card, field, select } from "../parts/elements.js";
import { exampleRows } from "../parts/examples.js";
import { action, toast } from "../parts/feedback.js";
import { dropZone, rereadBatchButton, storeFiles } from "../parts/files.js";
import { pagedList } from "../parts/paged-list.js";
import { warningList } from "../parts/warnings.js";
import { go, link, refresh } from "../router.js";
import { classesCard } from "./classes.js";
import { columnsCard } from "./columns.js";
import { createNetwork, nameInput } from "./new-network.js";
import { rowsCard } from "./rows.js";

export async function dataTab(context) {
  const { network, path } = context;
  const batches = await newest(`${path}/batches`);
  // Without rows, these two still show whatever was set, so that it can be undone.
  const columns = columnsCard(network, await exampleRows(network, batches.items));
  const classes =
    (network.classes.length > 0 || Object.keys(network.class_map).length > 0) &&
    classesCard(network);
  const files = filesCard(context, batches);
  if (!network.rows)
    return [files, classes, columns, network.key && rowsCard(network), footer(context)];
  return [
    h(
      "div.spread",
      h("p.lead", "Check how your table was understood. Changes count from the next training."),
      h("a.button.primary", { href: link(network.name, "train") }, "Continue to training"),
    ),
    h("div.columns.uneven", columns, h("div.stack", classes, files, rowsCard(network))),
    footer(context),
  ];
}

function filesCard({ network, path }, batches) {
  const item = (batch) => {
    const { id, rows, created_at: created, warnings } = batch;
    const name = batchName(id);
    const onclick = action(async () => {
      const loss = `Its ${counted(rows, "row")} will be erased. Trained versions stay as they are.`;
      if (!(await confirmDeletion(name, loss))) return;
      await send("DELETE", batchPath(network.name, id));
      await refresh();
    });
    return h(
      "li",
      h("div", h("strong", { title: id }, name), h("small", `${counted(rows, "row")} · ${moment(created)}`)),
      rereadBatchButton(network.name, batch),
      h("button.quiet", { onclick, "aria-label": `Delete ${name}` }, "Delete"),
      warningList(warnings),
    );
  };
  return card(
    "Files",
    ["Training uses all of them. Each needs the column ", h("strong", network.label), "."],
    batches.items.length > 0 && pagedList("ul.rows.files", `${path}/batches`, batches, item),
    dropZone("Add rows", (files) => storeFiles(network.name, files, refresh)),
  );
}

function footer(context) {
  const { network, path } = context;
  async function remove() {
    const loss = "Its rows and all its versions will be erased, and it will stop answering.";
    if (!(await confirmDeletion(network.name, loss))) return;
    await send("DELETE", path);
    await go("#/");
    toast(`Deleted ${network.name}.`);
  }
  const button = (text, work) => h("button", { onclick: action(work) }, text);
  return h(
    "section.stack",
    h(
      "div.actions",
      network.rows > 0 && button("Predict another column…", () => copyWithLabel(context)),
      button("Delete this network…", remove),
    ),
  );
}

/** A network's label is fixed, since its versions and their callers rely on it. */
async function copyWithLabel({ network, path }) {
  const label = select(
    {},
    Object.keys(network.columns)
      .filter((it) => it !== network.key)
      .map((it) => [it, it]),
  );
  const name = nameInput(network.name, await list("v1/networks"));
  const content = [
    h("p", `The rows are copied into a new network, and ${network.name} stays as it is.`),
    field("Column to predict", label),
    field("Name of the network", name),
  ];
  if (!(await ask("Predict another column", content, choice("Create it", "create", "primary"))))
    return;

  async function copyBatches() {
    // In the order of their arrival, which decides between rows with the same key.
    const batches = (await list(`${path}/batches`)).sort((a, b) => a.revision - b.revision);
    for (const { id } of batches) {
      const rows = await send("GET", batchPath(network.name, id), {
        headers: { Accept: "text/csv" },
      });
      const query = { _separator: "comma", _header_row: 1 };
      await call("PUT", batchPath(name.value, id), { body: await rows.blob(), query });
    }
  }
  const columns = { ...network.column_overrides, [label.value]: null };
  const fields = { name: name.value, label: label.value, key: network.key, columns };
  if (await createNetwork(fields, copyBatches)) await go(link(name.value, "data"));
}
