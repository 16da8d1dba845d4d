// One job, kept up to date until it ends.

import { call, get } from "../api.js";
import { learningCurves } from "../charts/curves.js";
import { fill, h } from "../dom.js";
import { decimal, duration, percent, settingName, settingValue } from "../format.js";
import { badge, problemNote, table } from "../parts/elements.js";
import { action } from "../parts/feedback.js";
import { warningList } from "../parts/warnings.js";
import { link } from "../router.js";

const POLL_MILLISECONDS = 400;
const TRIAL_STATES = {
  queued: ["Waiting"],
  running: ["Training", "active"],
  succeeded: ["Finished", "good"],
  pruned: ["Stopped early"],
  failed: ["Failed", "bad"],
  cancelled: ["Cancelled"],
};

export const isUnfinished = ({ state }) => state === "queued" || state === "running";

export function jobCard(job, { network, signal, rereadNetwork }) {
  const path = `v1/jobs/${job.id}`;
  const title = h("h2", { "aria-live": "polite" });
  const progress = h("progress", { "aria-label": "Progress" });
  const [note, controls, board, detail] = [h("p.muted"), h("div"), h("div"), h("div.stack")];
  const header = h("div.spread", h("header", title, note), controls);
  const element = h("section.card", { "aria-label": "Training", tabindex: -1 }, [
    header,
    progress,
    detail,
    board,
  ]);
  const cancel = action(() => call("POST", `${path}/cancel`));
  fill(controls, h("button", { onclick: cancel }, "Stop"));

  function show() {
    const [heading, text] = headline(job, network);
    if (title.textContent !== heading) fill(title, heading);
    fill(note, text);
    element.classList.toggle("unfinished", isUnfinished(job));
    progress.hidden = !isUnfinished(job);
    if (job.state === "running") progress.value = job.progress;
    if (job.leaderboard?.length) showLeaderboard(board, job.leaderboard);
    fill(
      detail,
      job.error && problemNote(job.error.detail),
      job.history.length > 0 && learningCurves(job.history),
      warningList(job.warnings, job.network),
    );
    if (!isUnfinished(job)) {
      const href = link(job.network, "results", job.version);
      if (controls.contains(document.activeElement)) element.focus();
      fill(controls, job.version && h("a.button.primary", { href }, "See the results"));
    }
  }

  async function poll() {
    if (signal.aborted) return;
    try {
      job = await get(path);
      const unattended = job.state === "queued" && !(await get("readyz")).training_workers;
      if (job.promoted) await rereadNetwork();
      show();
      if (unattended) fill(note, "No training worker is running. It will start when one does.");
      if (!isUnfinished(job)) return;
    } catch (problem) {
      // A job outlives a restart of the service, so only a refusal is final.
      const final = problem.status < 500;
      fill(note, problem.message, !final && " Trying again…");
      if (final) return;
    }
    setTimeout(poll, POLL_MILLISECONDS);
  }

  show();
  if (isUnfinished(job)) setTimeout(poll, POLL_MILLISECONDS / 4);
  return element;
}

function headline(job, network) {
  const done = `${Math.floor(job.progress * 100)}% done. It goes on if you leave this page.`;
  switch (job.state) {
    case "queued":
      return ["Waiting to start", "It begins as soon as a training worker is free."];
    case "running":
      return [job.search ? "Searching…" : "Training…", done];
    case "succeeded": {
      const took = duration((new Date(job.ended_at) - new Date(job.started_at)) / 1000);
      const why = job.promoted ? "" : job.promotion_reason;
      const live = network.live_version === job.version ? "It is live." : `It is not live. ${why}`;
      return [`Version ${job.version} is ready`, `Trained in ${took}. ${live}`];
    }
    case "failed":
      return ["Training failed", "No version was made, and nothing else has changed."];
    default:
      return ["Training was stopped", "No version was made, and nothing else has changed."];
  }
}

/** Only the table is replaced, so that its frame keeps its scroll position and the focus. */
function showLeaderboard(board, trials) {
  const frame = leaderboard(trials);
  const shown = board.querySelector("table");
  if (shown) return shown.replaceWith(frame.querySelector("table"));
  const lead = "Best first. A lower log loss means surer and more often right.";
  fill(board, h("h3", "Leaderboard"), h("small", lead), frame);
}

function leaderboard(trials) {
  const row = (trial, place) => {
    const best = place === 0 && trial.state === "succeeded";
    const changes = Object.entries(trial.settings).map(([name, value]) =>
      h("span.chip", `${settingName(name)} `, h("b", settingValue(value))),
    );
    return [
      `Trial ${trial.trial}`,
      best ? badge("Best", "solid") : badge(...TRIAL_STATES[trial.state]),
      decimal(trial.validation_log_loss, 4),
      percent(trial.validation_accuracy),
      duration(trial.seconds),
      [
        changes.length ? changes : h("span.muted", "Nothing: your own settings"),
        trial.error && h("p.caution", trial.error.detail),
      ],
    ];
  };
  const headings = ["Trial", "State", "Log loss", "Accuracy", "Time", "What it changed"];
  return table("Leaderboard", headings, trials.map(row), "leaderboard");
}
