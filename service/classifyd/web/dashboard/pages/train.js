// The Train tab: start a job, and follow the latest one.

import { call, changeNetwork, get, idempotencyKey, newest } from "../api.js";
import { fill, h } from "../dom.js";
import { counted } from "../format.js";
import { card, emptyState, field, option, select } from "../parts/elements.js";
import { action } from "../parts/feedback.js";
import { link, watch } from "../router.js";
import { isUnfinished, jobCard } from "./job.js";
import { scheduleCard } from "./schedule.js";
import { settingsForm } from "./settings.js";

export async function trainTab(context) {
  const { network, path, signal } = context;
  if (!network.rows) {
    const add = h("a.button.primary", { href: link(network.name, "data") }, "Add rows");
    return emptyState(h("h2", "There is nothing to learn from"), "Training needs examples.", add);
  }
  const jobs = jobCards(context);
  const [description] = await Promise.all([get("openapi.json"), jobs.showLatest()]);
  watch(signal, jobs.showLatest);
  const settings = settingsForm(description.components.schemas.Settings, network.settings);
  const effort = effortChoice();
  const promotion = promotionChoice(context);

  // Until the form changes or the job ends, pressing again finds the job that was started.
  let key = idempotencyKey();
  let started;
  const renewKey = () => (key = idempotencyKey());
  const onsubmit = action(async () => {
    if (started && !started.matches(".unfinished")) renewKey();
    started = null;
    const json = { settings: settings.read(), promote: promotion.read(), ...effort.read() };
    const job = await call("POST", `${path}/jobs`, { json, headers: { "Idempotency-Key": key } });
    started = jobs.showStarted(job);
    // Only now are they known to suit these rows.
    await changeNetwork(network.name, { settings: json.settings });
  });
  const form = h(
    "form.stack",
    { onsubmit, oninput: renewKey },
    effort.element,
    promotion.element,
    settings.element,
    h("div.actions", h("button.primary", "Start training")),
  );
  const lead =
    `It learns from your ${counted(network.rows, "row")}, and tests itself on rows it has not seen. ` +
    "The defaults suit most tables.";
  return [jobs.element, card("Train a new version", lead, form), scheduleCard(network)];
}

/** The unfinished jobs, the last one and the last that made a version, whoever started them. */
function jobCards(context) {
  const element = h("div.stack");
  const seen = new Map();
  const add = (job) => element.prepend(seen.set(job.id, jobCard(job, context)).get(job.id));

  async function showLatest() {
    const { items } = await newest(`${context.path}/jobs`);
    const made = items.find(({ state }) => state === "succeeded");
    const wanted = items.filter((job, at) => isUnfinished(job) || at === 0 || job === made);
    const unseen = wanted.filter(({ id }) => !seen.has(id));
    const jobs = await Promise.all(unseen.map(({ id }) => get(`v1/jobs/${id}`)));
    if (jobs.length) await context.reread();
    for (const job of jobs.toReversed()) if (!seen.has(job.id)) add(job);
  }

  function showStarted(job) {
    if (!seen.has(job.id)) add(job);
    const started = seen.get(job.id);
    for (const other of seen.values()) {
      if (other !== started && !other.matches(".unfinished")) other.remove();
    }
    started.focus();
    return started;
  }

  return { element, showLatest, showStarted };
}

function promotionChoice(context) {
  const choices = select({}, [
    ["", ""],
    [true, "As soon as it is trained"],
    [false, "When I say so"],
  ]);
  const element = field("The new version goes live", choices, " ");
  function explain() {
    const live = context.network.live_version;
    choices.options[0].text = live ? `Unless it is worse than version ${live}` : "Automatically";
    const automatic = live
      ? "Both are tested on the same rows. It is also held back if the data looks broken."
      : "Nothing is live yet, so it will answer as soon as it is trained.";
    fill(element.querySelector("small"), !choices.value && automatic);
  }
  explain();
  choices.addEventListener("change", explain);
  context.changes.addEventListener("update", explain);
  return {
    element: h("div.fields.halves", element),
    read: () => (choices.value ? choices.value === "true" : "auto"),
  };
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
