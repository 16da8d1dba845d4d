// The frame around a network's tabs.

import { list, networkPath, Problem, readNetwork } from "../api.js";
import { fill, h } from "../dom.js";
import { counted } from "../format.js";
import { untrained } from "../parts/version-picker.js";
import { link } from "../router.js";
import { dataTab } from "./data.js";
import { liveBadge } from "./home.js";
import { resultsTab } from "./results.js";
import { trainTab } from "./train.js";
import { tryTab } from "./try.js";
import { versionsTab } from "./versions.js";

const TABS = [
  { id: "data", title: "Data", content: dataTab },
  { id: "train", title: "Train", content: trainTab },
  { id: "results", title: "Results", content: resultsTab, needsVersion: true },
  { id: "try", title: "Try it", content: tryTab, needsVersion: true },
  { id: "versions", title: "Versions", content: versionsTab, needsVersion: true },
];

export async function networkPage(name, tabId, number, signal) {
  const network = await readNetwork(name);
  const tabNamed = (wanted) => TABS.find(({ id }) => id === wanted);
  const tab = tabNamed(tabId) ?? tabNamed(network.live_version ? "results" : "data");
  const status = h("span", liveBadge(network));
  const rereadNetwork = async () => {
    Object.assign(network, await readNetwork(name));
    fill(status, liveBadge(network));
  };
  const context = { network, path: networkPath(name), signal, rereadNetwork };
  if (tab.needsVersion) Object.assign(context, await chooseVersion(context, number));
  const ready = context.version || !tab.needsVersion;

  const tabLink = ({ id, title }) => {
    const current = id === tab.id && "page";
    return h("a", { id: `tab-${id}`, href: link(name, id), "aria-current": current }, title);
  };
  const rows = counted(network.rows, "row");
  return [
    h(
      "header.network",
      h("div.spread", h("h1", name), status),
      h("p.muted", "Predicts ", h("strong", network.label), ` · ${rows}`),
      h("nav.tabs", { "aria-label": "Network" }, TABS.map(tabLink)),
    ),
    h("div.stack", ready ? await tab.content(context) : untrained(network)),
  ];
}

/** The version that the address names; else the live one; else the newest. */
async function chooseVersion({ path }, number) {
  const versions = await list(`${path}/versions`);
  const version = versions.find((it) => (number ? it.version === Number(number) : it.live));
  if (number && !version) {
    throw new Problem({ status: 404, detail: `This network has no version ${number}.` });
  }
  return { versions, version: version ?? versions.at(-1) };
}
