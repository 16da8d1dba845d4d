// From a file to a network: see how it was read, pick the label, give it a name.

import { get, networkPath, send } from "../api.js";
import { fill, h } from "../dom.js";
import { counted } from "../format.js";
import { ask, choice } from "../parts/dialog.js";
import { field, select } from "../parts/elements.js";
import { action } from "../parts/feedback.js";
import { stem, storeBatch, storeFiles } from "../parts/files.js";
import { fileReader, settling } from "../parts/reading.js";
import { go, link, refresh } from "../router.js";

/** The surest first: a `y` is often just a coordinate. */
const LIKELY_LABELS = ["label", "target", "class", "outcome", "y"];

export async function newNetworkForm([file, ...others], networks) {
  const query = {};
  const label = select({ required: true, onchange: highlight }, []);
  const name = nameInput(stem(file), networks);
  const size = h("p.muted", file.name);
  const { sample, controls, read } = fileReader(file, query, { onRead: show });
  const corrections = h(
    "details",
    h("summary", "Does the table look wrong?"),
    h("div.card", controls),
  );

  function show(preview) {
    if (!preview) {
      corrections.open = true;
      return fill(label);
    }
    const { rows, columns } = preview;
    const chosen = columns.includes(label.value) ? label.value : likelyLabel(columns);
    const options = columns.map((it) => new Option(it, it));
    fill(label, new Option("Choose a column…", ""), options).value = chosen;
    const more = others.length ? ` · then ${counted(others.length, "more file")}` : "";
    fill(
      size,
      `${file.name} · ${counted(rows, "row")} · ${counted(columns.length, "column")}${more}`,
    );
    highlight();
  }

  function highlight() {
    for (const cell of sample.querySelectorAll("th, td")) {
      cell.classList.toggle("chosen", cell.cellIndex + 1 === label.selectedIndex);
    }
    sample.querySelector("th.chosen")?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  /** A click on a column picks it; the keyboard has the list. */
  function pick({ target }) {
    if (target.cellIndex === undefined) return;
    label.selectedIndex = target.cellIndex + 1;
    highlight();
  }

  const onsubmit = action(async () => {
    const network = name.value;
    const upload = () => settling(file, () => storeBatch(network, file, query), query);
    if (!(await createNetwork({ name: network, label: label.value }, upload))) return;
    await storeFiles(network, others, () => go(link(network, "data")));
  });

  await read();
  // Once the table is on the page, the chosen column can be scrolled into view.
  requestAnimationFrame(highlight);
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
      h("div.pickable", { onclick: pick }, sample),
      h(
        "div.actions",
        h("button.primary", "Create the network"),
        h("button.quiet", { type: "button", onclick: refresh }, "Use another file"),
      ),
    ),
    corrections,
  ];
}

function likelyLabel(columns) {
  const named = (name) => columns.filter((column) => column.toLowerCase() === name);
  return LIKELY_LABELS.flatMap(named)[0] ?? "";
}

/** All that an upload leaves behind when it is cut off. */
const isEmpty = ({ rows, live_version: live }) => !rows && !live;

/** Makes the network and runs `upload`. Resolves to false if the person calls it off. */
export async function createNetwork(fields, upload) {
  const { name, label } = fields;
  const path = networkPath(name);
  const create = () => send("POST", "v1/networks", { json: fields });
  const made = await create().catch(async (problem) => {
    const existing = problem.code === "network_exists" && (await get(path));
    if (!existing || !isEmpty(existing)) throw problem;
    if (existing.label === label && (!fields.key || fields.key === existing.key)) return "reused";
    const loss = `It has no rows, and predicts ${existing.label}. All else in it would be erased.`;
    const replace = choice("Replace it", "replace", "danger");
    if (!(await ask(`${name} is here already`, h("p", loss), replace))) return null;
    await send("DELETE", path);
    return create();
  });
  if (!made) return false;
  try {
    await upload();
  } catch (problem) {
    const tidy = async () => isEmpty(await get(path)) && send("DELETE", path);
    // If this fails too, the next try takes the empty network over.
    if (made !== "reused") await tidy().catch(() => {});
    throw problem;
  }
  return true;
}

/** Suggests a name like `text` that none of the `networks` needs. */
export function nameInput(text, networks) {
  const letters = text.normalize("NFKD").replace(/\p{Mark}/gu, "");
  const words = letters.match(/[\w-]+/g) ?? ["network"];
  const start = words.join("-").slice(0, 90);
  const taken = networks.filter((it) => !isEmpty(it)).map(({ name }) => name);
  let value = start;
  for (let copy = 2; taken.includes(value); copy++) value = `${start}-${copy}`;
  return h("input", { value, required: true, pattern: "[\\w\\-]{1,100}", spellcheck: "false" });
}
