// The service's warnings, each under a plain headline and with a way to the tab that mends it.

import { h } from "../dom.js";
import { link } from "../router.js";
import { prose } from "./elements.js";

const COLUMNS = ["data", "Review the columns"];
const CLASSES = ["data", "Review the classes"];
const FILES = ["data", "Review the files"];

const EXPLAINED = {
  duplicate_rows: ["Many rows appear twice", FILES],
  empty_column: ["A column is empty"],
  id_column: ["A column was left out", COLUMNS],
  label_leak: ["A column may be giving the answer away", COLUMNS],
  label_like_id: ["The label may be the wrong column"],
  label_like_measurement: ["The label looks like an amount, not a class"],
  no_better_than_guessing: ["It has learned nothing useful", COLUMNS],
  no_validation: ["Its accuracy is unknown"],
  rare_class: ["Some classes have too few examples", CLASSES],
  unordered_classes: ["The classes may be in the wrong order", CLASSES],
};

/** With the network's `name`, warnings link to its tabs. */
export function warningList(warnings, name) {
  if (!warnings.length) return null;
  const item = ({ code, message }) => {
    const [headline, remedy] = EXPLAINED[code] ?? [];
    const way = name && remedy && h("a", { href: link(name, remedy[0]) }, remedy[1]);
    return h("li", headline && h("strong", headline), h("p", prose(message), " ", way));
  };
  return h("ul.warnings", { "aria-label": "Warnings" }, warnings.map(item));
}
