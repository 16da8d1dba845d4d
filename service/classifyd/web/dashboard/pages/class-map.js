// Renaming and merging classes. The stored rows keep their labels, so it can always be undone.

import { changeNetwork } from "../api.js";
import { h } from "../dom.js";
import { ask, choice } from "../parts/dialog.js";
import { field, select } from "../parts/elements.js";
import { action } from "../parts/feedback.js";
import { refresh } from "../router.js";

export function classMapControls({ name, classes, class_map: map }) {
  const pairs = Object.entries(map);

  async function save(changed) {
    await changeNetwork(name, { class_map: Object.fromEntries(changed) });
    await refresh();
  }

  async function add() {
    const from = select(
      {},
      classes.map((it) => [it, String(it)]),
    );
    const to = h("input", { required: true, list: "class-names" });
    const content = [
      field("Class", from),
      field("New name", to, "Give another class's name to merge the two."),
      h(
        "datalist",
        { id: "class-names" },
        classes.map((it) => new Option(it, it)),
      ),
    ];
    if (!(await ask("Rename or merge a class", content, choice("Rename", "rename", "primary"))))
      return;
    const target = classes.find((it) => String(it) === to.value) ?? to.value;
    await save([...pairs, [from.value, target]]);
  }

  const item = ([from, to]) => {
    const onclick = action(() => save(pairs.filter(([other]) => other !== from)));
    return h(
      "li",
      h("div", h("strong", from), " counts as ", h("strong", String(to))),
      h("button.quiet", { onclick, "aria-label": `Undo for ${from}` }, "Undo"),
    );
  };
  return [
    h("ul.rows", pairs.map(item)),
    h("div", h("button", { onclick: action(add) }, "Rename or merge…")),
  ];
}
