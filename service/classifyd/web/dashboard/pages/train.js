// The Train tab: start a job, and follow the latest one.

import { call, changeNetwork, get, list } from "../api.js";
import { fill, h } from "../dom.js";
import { counted } from "../format.js";
import { card, emptyState, field, option } from "../parts/elements.js";
import { action } from "../parts/feedback.js";
import { link } from "../router.js";
import { isUnfinished, jobCard } from "./job.js";
import { settingsForm } from "./settings.js";

export async function trainTab(context) {
  const { network, path } = context;
  if (!network.rows) {
    const add = h("a.button.primary", { href: link(network.name, "data") }, "Add rows");
    return emptyState(h("h2", "There is nothing to learn from"), "Training needs examples.", add);
  }
  const [jobs, description] = await Promise.all([list(`${path}/jobs`), get("openapi.json")]);
  const settings = settingsForm(description.components.schemas.Settings, network.settings);
  const effort = effortChoice();
  const unfinished = jobs.filter(isUnfinished);
  const shown = unfinished.length ? unfinished : jobs.slice(-1);
  const cards = h(
    "div.stack",
    shown.map((job) => jobCard(job, context)),
  );

  const onsubmit = action(async () => {
    await changeNetwork(network.name, { settings: settings.read() });
    const job = await call("POST", `${path}/jobs`, { json: effort.read() });
    const added = jobCard(job, context);
    fill(cards, added, [...cards.querySelectorAll(".unfinished")]);
    added.focus();
  });
  const form = h(
    "form.stack",
    { onsubmit },
    effort.element,
    settings.element,
    h("div.actions", h("button.primary", "Start training")),
  );
  const lead =
    `It learns from your ${counted(network.rows, "row")}, and keeps some aside to test itself. ` +
    "The defaults suit most tables.";
  return [cards, card("Train a new version", lead, form)];
}

function effortChoice() {
  const count = (attributes) => h("input", { type: "number", min: 1, ...attributes });
  const trials = count({ value: 30, required: true });
  const seconds = count({ placeholder: "no limit" });
  const limits = h(
    "fieldset.fields",
    { hidden: true, disabled: true },
    field("Trials", trials, "How many different settings to try."),
    field("Time limit in seconds", seconds, "It then keeps the best so far."),
  );
  const radio = (searches) => {
    const onchange = () => (limits.hidden = limits.disabled = !searches);
    return h("input", { type: "radio", name: "effort", checked: !searches, onchange });
  };
  const options = h(
    "div.fields.wide",
    { role: "radiogroup", "aria-label": "How to train" },
    option(radio(false), "Train once", "Quick, with the settings below."),
    option(radio(true), "Search for the best settings", "Slower: trains many, and keeps the best."),
  );
  const read = () => {
    const limit = seconds.value ? { max_seconds: seconds.valueAsNumber } : {};
    return limits.hidden ? {} : { search: { trials: trials.valueAsNumber, ...limit } };
  };
  return { element: [options, limits], read };
}
