// The Versions tab: choose the live version, export and import.

import { call, changeNetwork, download, send } from "../api.js";
import { fill, h } from "../dom.js";
import { counted, moment, percent } from "../format.js";
import { ask, choice, confirmDeletion } from "../parts/dialog.js";
import { badge, card, prose } from "../parts/elements.js";
import { action, toast } from "../parts/feedback.js";
import { dropZone, forEachFile } from "../parts/files.js";
import { pagedList } from "../parts/paged-list.js";
import { countPart, policyForm } from "../parts/policy.js";
import { untrained } from "../parts/version-picker.js";
import { link, refresh } from "../router.js";
import { comparisonCard } from "./compare.js";

const KEEPING = {
  label: "Versions to keep",
  none: "All",
  help: "Older ones are deleted for good, but never the live one or the one live before it.",
};

export async function versionsTab(context) {
  const { network, path, versions, olderVersions } = context;
  if (!versions.length) return [untrained(network), importCard(context)];
  const page = { items: versions, next: olderVersions };
  const item = (version) => versionItem(version, context);
  const lead = "The live version answers every prediction. Switching takes effect at once.";
  return [
    card(
      "Versions",
      lead,
      pagedList("ul.rows.versions", `${path}/versions`, page, item),
      policyForm(network, [countPart(network, "keep_versions", KEEPING)], refresh),
    ),
    versions.length > 1 && (await comparisonCard(context)),
    importCard(context),
  ];
}

function importCard({ path }) {
  async function add(file) {
    const { version, live } = await call("POST", `${path}/versions`, { body: file });
    toast(`Imported as version ${version}. It is ${live ? "live" : "not live yet"}.`);
  }
  return card(
    "Import",
    "Bring in a version exported from here or from another service. It goes live if nothing else is.",
    dropZone(
      "Import a version",
      (files) => forEachFile(files, add).finally(refresh),
      "safetensors or JSON",
    ),
  );
}

async function exportVersion(name, path, number) {
  const fetchAs = async (format) =>
    (await send("GET", `${path}/export`, { query: { format } })).blob();
  const graph = h("button", { value: "onnx", hidden: true }, "ONNX");
  const note = h("p.muted", "Checking whether it can be written as ONNX…");
  // Only the service knows what ONNX can express.
  const onnx = fetchAs("onnx");
  onnx.then(
    () => {
      graph.hidden = false;
      fill(note, "ONNX runs without classifyd.");
    },
    (problem) => fill(note, "It cannot be written as ONNX. ", prose(problem.message)),
  );
  const format = await ask(
    `Export version ${number}`,
    [h("p", "Safetensors and JSON can be imported into another service."), note],
    choice("safetensors", "safetensors"),
    choice("JSON", "json"),
    graph,
  );
  if (format)
    download(await (format === "onnx" ? onnx : fetchAs(format)), `${name}-${number}.${format}`);
}

function versionItem({ version: number, live, created_at: created, metrics, rows }, context) {
  const { name, live_version: liveNumber } = context.network;
  const path = `${context.path}/versions/${number}`;
  const button = (selector, text, work) =>
    h(selector, { onclick: action(work), "aria-label": `${text}: version ${number}` }, text);

  async function promote() {
    await changeNetwork(name, { live_version: number });
    await refresh();
    document.getElementById(`version-${number}`)?.focus();
    toast(`Version ${number} is live.`);
  }

  async function remove() {
    if (!(await confirmDeletion(`version ${number}`, "It cannot be brought back."))) return;
    await send("DELETE", path);
    await refresh();
  }

  const href = link(name, "results", number);
  const origin = rows ? counted(rows, "row") : "imported";
  return h(
    "li",
    h(
      "div",
      h("a", { href, id: `version-${number}` }, `Version ${number}`),
      live && badge("Live", "good"),
      h("small", `${moment(created)} · ${origin}`),
    ),
    h(
      "div",
      metrics
        ? [
            h("b", percent(metrics.accuracy)),
            " accuracy",
            h("small", `on ${counted(metrics.rows, "row")}`),
          ]
        : "Not measured",
    ),
    h(
      "div.actions",
      !live && button("button", number < liveNumber ? "Roll back" : "Make live", promote),
      button("button.quiet", "Export", () => exportVersion(name, path, number)),
      !live && button("button.quiet", "Delete", remove),
    ),
  );
}
