// The frame around a network's tabs.

import { get, networkPath, newest, readNetwork } from "../api.js";
import { fill, h } from "../dom.js";
import { counted } from "../format.js";
import { untrained } from "../parts/version-picker.js";
import { link, refresh, watch } from "../router.js";
import { dataTab } from "./data.js";
import { liveBadge } from "./home.js";
import { monitorTab } from "./monitor.js";
import { resultsTab } from "./results.js";
import { reviewTab } from "./review.js";
import { trainTab } from "./train.js";
import { tryTab } from "./try.js";
import { versionsTab } from "./versions.js";

/** `shows` says which change to the versions makes a tab out of date. */
const TABS = [
  { id: "data", title: "Data", content: dataTab },
  { id: "train", title: "Train", content: trainTab },
  { id: "results", title: "Results", content: resultsTab, shows: "one version" },
  { id: "try", title: "Try it", content: tryTab, shows: "one version" },
  { id: "review", title: "Review", content: reviewTab, shows: "one version" },
  { id: "monitor", title: "Monitor", content: monitorTab },
  { id: "versions", title: "Versions", content: versionsTab, shows: "all versions" },
];

/**
 * A tab gets the `network` and its newest `versions`, which `reread` renews, with an "update" event
 * on `changes`. `pinned` is the version that the address names, which stays from tab to tab.
 */
export async function networkPage(name, tabId, number, signal) {
  const path = networkPath(name);
  const context = {
    path,
    signal,
    reread,
    pinned: Number(number) || null,
    changes: new EventTarget(),
  };
  const [status, size] = [h("span"), h("span")];

  async function reread() {
    const [network, versions] = await Promise.all([readNetwork(name), newest(`${path}/versions`)]);
    Object.assign(context, { network, versions: versions.items, olderVersions: versions.next });
    fill(status, liveBadge(network));
    fill(size, counted(network.rows, "row"));
    context.changes.dispatchEvent(new Event("update"));
  }

  await reread();
  const tabNamed = (wanted) => TABS.find(({ id }) => id === wanted);
  const tab = tabNamed(tabId) ?? tabNamed(context.network.live_version ? "results" : "data");
  const note = tab.shows === "one version" && (await chooseVersion(context));
  const ready = tab.shows !== "one version" || context.version;

  const shown = standing(context, tab);
  watch(signal, async () => {
    await reread();
    if (!signal.aborted && standing(context, tab) !== shown) await refresh();
  });

  const tabLink = ({ id, title }) => {
    const href = link(name, id, context.pinned);
    return h("a", { id: `tab-${id}`, href, "aria-current": id === tab.id && "page" }, title);
  };
  return [
    h(
      "header.network",
      h("div.spread", h("h1", name), status),
      h("p.muted", "Predicts ", h("strong", context.network.label), " · ", size),
      h("nav.tabs", { "aria-label": "Network" }, TABS.map(tabLink)),
    ),
    h("div.stack", note, ready ? await tab.content(context) : untrained(context.network)),
  ];
}

const defaultVersion = ({ network, versions }) => network.live_version ?? versions[0]?.version;

/** Sets the tab's `version`. Gives a note if the one that the address names is gone. */
async function chooseVersion(context) {
  const read = async (number) => number && get(`${context.path}/versions/${number}`);
  const { pinned } = context;
  context.version = await read(pinned).catch((problem) => {
    if (problem.code !== "version_not_found") throw problem;
    context.pinned = null;
  });
  context.version ??= await read(defaultVersion(context));
  const gone = pinned && !context.pinned;
  return gone && h("p.notice", `There is no version ${pinned}. It may have been deleted.`);
}

/** What the tab shows of the versions, in a form that can be compared. */
function standing(context, { shows }) {
  const numbers = context.versions.map(({ version }) => version);
  if (shows === "all versions") return `${context.network.live_version} of ${numbers}`;
  if (shows === "one version")
    return context.pinned ? numbers.includes(context.pinned) : defaultVersion(context);
}
