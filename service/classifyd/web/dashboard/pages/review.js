// The Review tab: rows whose label looks wrong, and rows that most need one.

import { batchPath, call, get, rowPath } from "../api.js";
import { fill, h } from "../dom.js";
import { batchName, cellText, percent } from "../format.js";
import { badge, card, folded, select } from "../parts/elements.js";
import { action } from "../parts/feedback.js";
import { pagedList } from "../parts/paged-list.js";
import { versionPicker } from "../parts/version-picker.js";
import { link } from "../router.js";

const PAGE = { limit: 5 };
const MOST_CELLS = 8;

export async function reviewTab(context) {
  const lead = h(
    "p.lead",
    "Better labels make a better version. They count from the next training.",
  );
  const cards = await Promise.all([suspectsCard(context), unlabelledCard(context)]);
  return [h("div.spread", lead, versionPicker(context, "review")), cards];
}

/** The list at `path`, or why there is nothing in it. */
async function listOrReason(path, item, none) {
  try {
    const page = await get(path, PAGE);
    return page.items.length ? pagedList("ul.rows.review", path, page, item) : h("p.muted", none);
  } catch (problem) {
    if (problem.status !== 409) throw problem;
    return h("p.muted", problem.message);
  }
}

async function suspectsCard({ network, path, version }) {
  function item({ batch, row, key, label, suggested, confidence, cells }) {
    const save = (to) =>
      key == null
        ? call("PUT", `${batchPath(network.name, batch)}/labels/${row}`, { json: { label: to } })
        : call("PATCH", rowPath(network.name, key), { json: { [network.label]: to } });
    return reviewItem(version, {
      name: key == null ? `${batchName(batch)}, row ${row}` : `${network.key} ${key}`,
      verdict: [
        "Labelled ",
        h("strong", String(label)),
        ", but looks like ",
        h("strong", String(suggested)),
      ],
      confidence,
      cells,
      suggested,
      save,
      verb: "Change to",
      undo: () => save(cells[network.label]),
    });
  }
  return card(
    "Labels that look wrong",
    `Version ${version.version} disagrees most with these. Some are merely unusual, so change only those that you know are wrong.`,
    await listOrReason(
      `${path}/versions/${version.version}/suspects`,
      item,
      "It doubts none of the labels.",
    ),
  );
}

async function unlabelledCard({ network, path, version }) {
  function item({ key, label, confidence, row }) {
    const save = (to) =>
      call("POST", `${path}/outcomes`, { json: [{ [network.key]: key, [network.label]: to }] });
    return reviewItem(version, {
      name: `${network.key} ${key}`,
      verdict: ["Looks like ", h("strong", String(label))],
      confidence,
      cells: row,
      suggested: label,
      save,
      verb: "Confirm",
    });
  }
  const setUp = h("a", { href: link(network.name, "monitor") }, "Keep its predictions");
  return card(
    "Rows to label next",
    "The predictions that it was least sure of. It learns most from these.",
    network.key && network.record_days
      ? await listOrReason(`${path}/unlabelled`, item, "No kept prediction is waiting for a label.")
      : h("p.muted", setUp, " to see them here."),
  );
}

/** A row stays in place once it is labelled, so that nothing else moves under the pointer. */
function reviewItem(version, { name, verdict, confidence, cells, suggested, verb, save, undo }) {
  const controls = h("div.actions", { tabindex: -1 });
  const { classes } = version;

  async function label(to) {
    await save(to);
    const back = undo && h("button.quiet", { onclick: action(() => undo().then(offer)) }, "Undo");
    fill(controls, badge(`Now ${to}`, "good"), back).focus();
  }

  // The list only chooses, since the arrow keys would otherwise store each class that they pass.
  function offer() {
    let chosen = suggested;
    const button = h("button", { onclick: action(() => label(chosen)) }, `${verb} ${chosen}`);
    const onchange = ({ target }) => {
      chosen = classes[target.value] ?? suggested;
      fill(button, `${chosen === suggested ? verb : "Change to"} ${chosen}`);
    };
    const others = [["", "Other…"], ...classes.map((it, at) => [at, String(it)])];
    const list = select({ "aria-label": `Label of ${name}`, onchange }, others);
    // Of two classes, a suspect has one and is offered the other.
    fill(controls, button, (!undo || classes.length > 2) && list);
  }

  offer();
  const heading = h("div", h("p", verdict), h("small", `${percent(confidence)} sure · ${name}`));
  return h("li", cellList(cells, version), heading, controls);
}

/** The columns that sway it most come first. */
function cellList(cells, { importance, label }) {
  const weight = (name) => (Object.hasOwn(importance, name) ? importance[name] : -1);
  const filled = Object.entries(cells).filter(
    ([name, cell]) => name !== label && cell != null && cell !== "",
  );
  filled.sort(([a], [b]) => weight(b) - weight(a));
  const chip = ([name, cell]) => h("span.chip", `${name} `, h("b", cellText(cell)));
  return h(
    "div.cells",
    folded(filled, MOST_CELLS, "column", (some) => h("div", some.map(chip))),
  );
}
