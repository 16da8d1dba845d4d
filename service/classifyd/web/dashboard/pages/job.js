// One job, kept up to date until it ends.

import { call, changeNetwork, get } from "../api.js";
import { learningCurves } from "../charts/curves.js";
import { fill, h } from "../dom.js";
import { counted, decimal, duration, percent } from "../format.js";
import { hiddenText, problemNote, prose, table } from "../parts/elements.js";
import { action } from "../parts/feedback.js";
import { showLeaderboard } from "../parts/leaderboard.js";
import { warningList } from "../parts/warnings.js";
import { link, refresh } from "../router.js";

const POLL_MILLISECONDS = 400;

export const isUnfinished = ({ state }) => state === "queued" || state === "running";

export function jobCard(job, context) {
  const { signal, reread, changes } = context;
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
  // A job that has ended meanwhile shows how at the next poll.
  const stop = () =>
    call("POST", `${path}/cancel`).catch((problem) => {
      if (problem.code !== "job_ended") throw problem;
    });
  fill(controls, h("button", { onclick: action(stop) }, "Stop"));
  let shown;

  function show() {
    const version = context.versions.find((it) => it.version === job.version);
    const [heading, text] = headline(job, version);
    if (!isUnfinished(job) && shown === heading + text) return;
    shown = heading + text;
    if (title.textContent !== heading) fill(title, heading);
    fill(note, text);
    element.classList.toggle("unfinished", isUnfinished(job));
    progress.hidden = !isUnfinished(job);
    if (job.state === "running") progress.value = job.progress;
    if (job.leaderboard?.length) showLeaderboard(board, job.leaderboard);
    fill(
      detail,
      job.error && problemNote(job.error.detail),
      version && job.promoted === false && !version.live && heldBack(),
      job.comparison && comparisonTable(job),
      warningList(job.warnings, job.network),
      job.history.length > 0 && learningCurves(job.history),
    );
    if (!isUnfinished(job)) {
      if (controls.contains(document.activeElement)) element.focus();
      const href = link(job.network, "results", !version?.live && job.version);
      fill(controls, version && h("a.button.primary", { href }, "See the results"));
    }
  }

  function heldBack() {
    const onclick = action(async () => {
      await changeNetwork(job.network, { live_version: job.version });
      element.focus();
      await reread();
    });
    return h(
      "div.notice.spread",
      h("p", prose(job.promotion_reason)),
      h("button", { onclick }, "Make live anyway"),
    );
  }

  async function poll() {
    if (signal.aborted) return;
    try {
      const latest = await get(path);
      const unattended = latest.state === "queued" && !(await get("readyz")).training_workers;
      if (latest.version) await reread();
      job = latest;
      show();
      if (unattended) fill(note, "No training worker is running. It will start when one does.");
      if (!isUnfinished(job)) return;
    } catch (problem) {
      if (problem.status === 404) return signal.aborted || refresh();
      // A job outlives a restart of the service, so only a refusal is final.
      const final = problem.status < 500;
      fill(note, problem.message, !final && " Trying again…");
      if (final) return;
    }
    setTimeout(poll, POLL_MILLISECONDS);
  }

  show();
  changes.addEventListener("update", () => isUnfinished(job) || show());
  if (isUnfinished(job)) setTimeout(poll, POLL_MILLISECONDS / 4);
  return element;
}

function comparisonTable({ version, comparison: { version: before, rows, live, new: latest } }) {
  const row = (name, figures) => [name, percent(figures.accuracy), decimal(figures.log_loss)];
  const versions = [
    row(`Version ${version} (new)`, latest),
    row(`Version ${before} (live at the time)`, live),
  ];
  return h(
    "div.against",
    h("h3", "Against the live version"),
    h(
      "small",
      `On the same ${counted(rows, "row")}, which neither had seen. A lower log loss is better.`,
    ),
    table(
      "Against the live version",
      [hiddenText("Version"), "Accuracy", "Log loss"],
      versions,
      "figures",
    ),
  );
}

function headline(job, version) {
  const done = `${Math.floor(job.progress * 100)}% done. It goes on if you leave this page.`;
  switch (job.state) {
    case "queued":
      return ["Waiting to start", "It begins as soon as a training worker is free."];
    case "running":
      return [job.search ? "Searching…" : "Training…", done];
    case "succeeded": {
      if (!version) return [`Version ${job.version} was trained`, "It has since been deleted."];
      const took = duration((new Date(job.ended_at) - new Date(job.started_at)) / 1000);
      const accuracy = version.metrics
        ? `, with ${percent(version.metrics.accuracy)} accuracy`
        : "";
      const live = version.live ? "It is live." : "It is not live.";
      return [`Version ${job.version} is ready`, `Trained in ${took}${accuracy}. ${live}`];
    }
    case "failed":
      return ["Training failed", "This run made no version."];
    default:
      return ["Training was stopped", "This run made no version."];
  }
}
