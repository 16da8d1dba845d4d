// The trials of a search.

import { fill, h } from "../dom.js";
import { decimal, duration, percent, settingName, settingValue } from "../format.js";
import { badge, table } from "./elements.js";

const TRIAL_STATES = {
  queued: ["Waiting"],
  running: ["Training", "active"],
  succeeded: ["Finished", "good"],
  pruned: ["Stopped early"],
  failed: ["Failed", "bad"],
  cancelled: ["Cancelled"],
};

/** Only the table is replaced, so that its frame keeps its scroll position and the focus. */
export function showLeaderboard(board, trials) {
  const headings = ["Trial", "State", "Log loss", "Accuracy", "Time", "What it changed"];
  const frame = table("Leaderboard", headings, trials.map(row), "leaderboard");
  const shown = board.querySelector("table");
  shown?.replaceWith(frame.querySelector("table"));
  const lead = "Best first. A lower log loss means surer and more often right.";
  return shown ? board : fill(board, h("h3", "Leaderboard"), h("small", lead), frame);
}

function row(trial, place) {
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
}
