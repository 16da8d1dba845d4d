// A network's classes, and their order.

import { changeNetwork } from "../api.js";
import { bar } from "../charts/bars.js";
import { fill, h, keepingFocus } from "../dom.js";
import { counted } from "../format.js";
import { card, option } from "../parts/elements.js";
import { reporting, toast } from "../parts/feedback.js";
import { classMapControls } from "./class-map.js";

export function classesCard(network) {
  const list = h("ol.rows.classes");
  const fixed = h("input", {
    type: "checkbox",
    onchange: () =>
      fixed.checked ? save(order, "The order is kept.") : save(null, "The order is forgotten."),
  });
  const most = Math.max(...Object.values(network.class_counts), 1);
  let saved = network;
  let order = network.classes;

  const save = (classes, news) =>
    reporting(list, async () => {
      try {
        saved = await changeNetwork(network.name, { classes });
        toast(news);
      } finally {
        // Unless a later move is already on its way.
        if (!classes || classes === order) show(saved.classes);
      }
    });

  function moveButton(label, place, direction) {
    const to = place + (direction === "up" ? -1 : 1);
    const possible = to >= 0 && to < order.length;
    const onclick = () => {
      if (!possible) return;
      show(order.with(place, order[to]).with(to, label));
      document.activeElement.scrollIntoView({ block: "nearest" });
      save(order, `${label} is now ${to + 1} of ${order.length}.`);
    };
    const attributes = {
      id: `move-${direction}-${network.classes.indexOf(label)}`,
      "aria-label": `Move ${label} ${direction}`,
      "aria-disabled": !possible,
      onclick,
    };
    return h("button.quiet.icon.repeats", attributes, direction === "up" ? "↑" : "↓");
  }

  function item(label, place) {
    const rows = rowsOf(label, network.class_counts);
    const name = h("div.spread", h("strong", String(label)), h("small", counted(rows, "row")));
    const moves = ["up", "down"].map((direction) => moveButton(label, place, direction));
    return h("li", h("div", name, bar(rows / most)), moves);
  }

  function show(classes) {
    order = classes;
    fixed.checked = saved.classes_declared;
    keepingFocus(() => fill(list, order.map(item)));
  }

  show(order);
  const lead = "The possible answers. If they have an order, like low to high, put them in it.";
  const keep = option(fixed, "Keep this order", "Rows of any other class are then refused.");
  return card("Classes", lead, list, keep, classMapControls(network));
}

/** The counts' keys are text, in which the class 1 may be spelled "1.0". */
function rowsOf(label, counts) {
  const isLabel = (key) => key === String(label) || Number(key) === label;
  return counts[Object.keys(counts).find(isLabel)] ?? 0;
}
