// A network's columns, and the kind of each.

import { changeNetwork } from "../api.js";
import { fill, h } from "../dom.js";
import { cellText, KINDS } from "../format.js";
import { badge, breakable, card, columnFinder, select, table } from "../parts/elements.js";
import { action, reporting, toast } from "../parts/feedback.js";
import { refresh } from "../router.js";

const MOST_LISTED = 30;

export function columnsCard(network, examples) {
  const present = network.rows ? Object.keys(network.columns) : [];
  const absent = Object.keys(network.column_overrides).filter((name) => !present.includes(name));
  if (!present.length && !absent.length) return null;

  const row = (name) => {
    const values = new Set(examples.map((example) => example.get(name)).filter(Boolean));
    const shown = h("small.examples", [...values].slice(0, 5).map(cellText).join(" · "));
    return [[breakable(name), shown], name === network.key ? badge("Key") : kindSelect(network, name)];
  };
  const listed = (names) => table("Columns", ["Column", "Kind"], names.map(row), "kinds");
  return card(
    "Columns",
    "Correct any kind that was guessed wrong: a postcode is a category, though it looks like a " +
      "number. Ignore whatever you would not know when you ask for a prediction.",
    absent.length > 0 &&
      h(
        "ul.rows",
        absent.map((name) => absentColumn(network, name)),
      ),
    present.length > 0 && columnFinder(present, MOST_LISTED, listed),
  );
}

function absentColumn({ name: network, column_overrides: kinds }, name) {
  const onclick = action(async () => {
    await changeNetwork(network, { columns: { [name]: null } });
    await refresh();
  });
  return h(
    "li",
    h(
      "div",
      h("strong", name),
      h("small", `Set to ${KINDS[kinds[name]]}, but in none of the files`),
    ),
    h("button", { onclick, "aria-label": `Forget ${name}` }, "Forget"),
  );
}

function kindSelect(network, name) {
  const control = select({ "aria-label": `Kind of ${name}`, onchange: save }, []);
  let pending = 0;

  function show() {
    const corrected = Object.hasOwn(network.column_overrides, name);
    const kinds = Object.entries(KINDS).map(([value, text]) => new Option(text, value));
    fill(control, kinds, corrected && new Option("Guess again", ""));
    control.value = network.columns[name];
    control.classList.toggle("corrected", corrected);
  }

  async function save() {
    pending++;
    await reporting(control, async () => {
      const patch = { columns: { [name]: control.value || null } };
      Object.assign(network, await changeNetwork(network.name, patch));
      toast(`Saved the kind of ${name}.`);
    });
    if (--pending === 0) show();
  }

  show();
  return control;
}
