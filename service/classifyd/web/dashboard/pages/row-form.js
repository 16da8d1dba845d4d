// The fields of one row. The columns that matter most come first, and of many only those.

import { h } from "../dom.js";
import { columnFinder, field } from "../parts/elements.js";

const PLACEHOLDERS = { number: "a number", date: "2025-12-31", text: "any text" };
const MOST_FIELDS = 24;

/** `columns` are [name, kind] pairs. `cells` maps names to text, and follows what is typed. */
export function rowFields(columns, cells, { categories = {}, importance = {} } = {}) {
  const own = (object, name) => (Object.hasOwn(object, name) ? object[name] : undefined);
  const inputs = new Map();
  const kinds = new Map(columns);

  function control(name) {
    const kind = kinds.get(name);
    const known = (kind === "category" && own(categories, name)) || [];
    const choices = h(
      "datalist",
      { id: `values-${names.indexOf(name)}` },
      known.map((it) => new Option(it, it)),
    );
    const input = h(kind === "text" ? "textarea" : "input", {
      list: known.length > 0 && choices.id,
      rows: kind === "text" && 4,
      placeholder: PLACEHOLDERS[kind] ?? known.slice(0, 3).join(", "),
      autocomplete: "off",
      oninput: () => cells.set(name, input.value),
    });
    input.value = cells.get(name) ?? "";
    inputs.set(name, input);
    return [field(name, input), choices];
  }

  const names = [...kinds.keys()];
  const weight = (name) => own(importance, name) ?? 0;
  if (names.length > MOST_FIELDS) names.sort((a, b) => weight(b) - weight(a));
  const most = names.length > MOST_FIELDS ? MOST_FIELDS / 2 : MOST_FIELDS;
  const element = columnFinder(names, most, (shown) => h("div.fields.narrow", shown.map(control)));

  function show(row) {
    for (const name of names) cells.set(name, row.get(name) ?? "");
    for (const [name, input] of inputs) input.value = cells.get(name);
  }

  function value(name, kind) {
    const text = cells.get(name)?.trim();
    return kind === "number" && /^-?\d+(\.\d+)?$/.test(text) ? Number(text) : text || null;
  }

  const read = () => Object.fromEntries(columns.map(([name, kind]) => [name, value(name, kind)]));
  return { element, show, read };
}
