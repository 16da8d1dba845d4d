// Forms for the fields of a network. A part is {element, read}, and `read` gives its piece of a PATCH.

import { changeNetwork } from "../api.js";
import { h } from "../dom.js";
import { field, select } from "./elements.js";
import { action, toast } from "./feedback.js";

/** The button shows once there is something to save. */
export function policyForm(network, parts, afterwards) {
  const save = h("div", { hidden: true }, h("button.primary", "Save"));
  const onsubmit = action(async () => {
    const patch = Object.assign({}, ...parts.map((part) => part.read()));
    Object.assign(network, await changeNetwork(network.name, patch));
    await afterwards?.();
    save.hidden = true;
    toast("Saved.");
  });
  const fields = h(
    "div.fields",
    parts.map(({ element }) => element),
  );
  return h("form.stack", { onsubmit, oninput: () => (save.hidden = false) }, fields, save);
}

/** A whole number that may be left empty, which means `none`. */
export function countPart(network, name, { label, none, help }) {
  const input = h("input", {
    type: "number",
    min: 1,
    placeholder: none,
    value: network[name] || null,
  });
  return {
    element: field(label, input, help),
    read: () => ({ [name]: input.valueAsNumber || null }),
  };
}

/** The network's columns, and a `chosen` one even if no file has it any more. */
export function columnSelect(network, none, chosen) {
  const names = new Set([...Object.keys(network.columns), ...(chosen ? [chosen] : [])]);
  return select({}, [["", none], ...[...names].map((name) => [name, name])], chosen);
}

export function keyPart(network) {
  const column = columnSelect(network, "None", network.key);
  const help =
    "The column that names a row, like a customer number. A later row with the same key replaces the earlier.";
  return {
    element: field("Key column", column, help),
    read: () => ({ key: column.value || null }),
  };
}
