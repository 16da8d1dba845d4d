// Finding one row by its key, to correct or erase it.

import { call, get, rowPath, send } from "../api.js";
import { h } from "../dom.js";
import { ask, choice } from "../parts/dialog.js";
import { card } from "../parts/elements.js";
import { action, toast } from "../parts/feedback.js";
import { keyPart, policyForm } from "../parts/policy.js";
import { refresh } from "../router.js";
import { rowFields } from "./row-form.js";

export function rowsCard(network) {
  const label = `Find a row by its ${network.key}`;
  const key = h("input", { required: true, "aria-label": label, placeholder: network.key });
  const onsubmit = action(() => openRow(network, key.value.trim()));
  return card(
    "Single rows",
    "With a key, you can find, correct and erase one row.",
    network.key && h("form.stack", { onsubmit }, h("div.actions.search", key, h("button", "Find"))),
    policyForm(network, [keyPart(network)], refresh),
  );
}

async function openRow(network, key) {
  const path = rowPath(network.name, key);
  const row = await get(path).catch((problem) => {
    // A mistyped key does not mean that the page is out of date.
    throw problem.code === "row_not_found"
      ? new Error(`No row has the ${network.key} “${key}”.`)
      : problem;
  });
  const before = new Map(Object.entries(row).map(([name, cell]) => [name, String(cell ?? "")]));
  const cells = new Map(before);
  const others = Object.entries(network.columns).filter(([name]) => name !== network.key);
  const categories = { [network.label]: network.classes.map(String) };
  const fields = rowFields([[network.label, "category"], ...others], cells, { categories });
  const title = `${network.key} ${key}`;
  const answer = await ask(
    title,
    h("div.stack.broad", fields.element),
    choice("Save", "save", "primary"),
    choice("Erase…", "erase"),
  );
  if (answer === "erase") return erase(path, title);
  const changed = Object.entries(fields.read()).filter(
    ([name]) => cells.get(name) !== before.get(name),
  );
  if (!answer || !changed.length) return;
  const { headers } = await send("PATCH", path, { json: Object.fromEntries(changed) });
  const warnings = JSON.parse(headers.get("Classifyd-Warnings") ?? "[]");
  await refresh();
  toast([`Corrected ${title}.`, ...warnings.map((it) => it.message)].join(" "));
}

async function erase(path, title) {
  const loss = h("p", "Every copy of it will be erased, and cannot be brought back.");
  if (!(await ask(`Erase ${title}?`, loss, choice("Erase", "erase", "danger")))) return;
  const { versions } = await call("DELETE", path);
  await refresh();
  if (!versions.length) return toast(`Erased ${title}.`);
  const which = `${versions.length > 1 ? "Versions" : "Version"} ${new Intl.ListFormat("en").format(versions.map(String))}`;
  const advice = `${which} learned from it. To be rid of that too, train again and delete ${versions.length > 1 ? "them" : "it"}.`;
  await ask(`Erased ${title}`, h("p", advice));
}
