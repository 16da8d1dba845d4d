// The list of networks, and the way to a new one.

import { list, networkPath, newest } from "../api.js";
import { changesOnly, fill, h, keepingFocus } from "../dom.js";
import { counted } from "../format.js";
import { badge, prose } from "../parts/elements.js";
import { dropZone } from "../parts/files.js";
import { link, watch } from "../router.js";
import { isUnfinished } from "./job.js";
import { newNetworkForm } from "./new-network.js";

const STEPS = [
  ["Bring a table", "One row for each example, with the right answer in one of the columns."],
  ["Train", "The network learns from your rows, and is tested on some that it never saw."],
  ["Ask it", "Try new rows here, then call it from your own programs."],
];

export async function homePage(signal) {
  let networks = await list("v1/networks");
  const page = h("div.stack.roomy");
  const tiles = h("ul.networks");
  const show = changesOnly((items) => keepingFocus(() => fill(tiles, items.map(tile))));
  const begin = async (files) => {
    fill(page, await newNetworkForm(files, networks));
    scrollTo(0, 0);
    page.querySelector("select, input").focus();
  };
  const showAllNews = () => Promise.all([...tiles.children].filter(isInView).map(showNews));
  const alerts = h("div");
  const showAlerts = changesOnly((items) => fill(alerts, alertList(items)));
  showAlerts(await list("v1/alerts"));
  watch(signal, async () => {
    if (!tiles.isConnected) return;
    show((networks = await list("v1/networks")));
    showAlerts(await list("v1/alerts"));
    await showAllNews();
  });
  show(networks);
  // By then the tiles are on the page.
  requestAnimationFrame(showAllNews);
  addEventListener("scrollend", showAllNews, { signal });
  return fill(page, networks.length ? overview(alerts, tiles, begin) : welcome(begin));
}

function welcome(begin) {
  const step = ([title, text]) => h("li", h("strong", title), h("p.muted", text));
  return [
    h(
      "header.welcome",
      h("h1", "Turn a table into a classifier"),
      h("p.muted", "Show it rows where you know the answer. It learns to answer for new ones."),
    ),
    h("section.stack.inviting", dropZone("Start with a file of examples", begin)),
    h("ol.steps", STEPS.map(step)),
  ];
}

const overview = (alerts, tiles, begin) => [
  h("h1", "Networks"),
  alerts,
  h("section.stack", dropZone("Start a new network from a file", begin)),
  tiles,
];

/** The first alert of each network, which leads to the others. */
function alertList(alerts) {
  const item = ([name, [first, ...others]]) =>
    h(
      "li",
      h("a", { href: link(name, "monitor") }, h("strong", name)),
      h(
        "p",
        prose(first.message),
        others.length > 0 && ` And ${counted(others.length, "more alert")}.`,
      ),
    );
  const networks = [...Map.groupBy(alerts, ({ network }) => network)];
  return networks.length > 0 && h("ul.warnings", { "aria-label": "Alerts" }, networks.map(item));
}

function tile(network) {
  const { name, label, rows, classes } = network;
  const size = `${counted(rows, "row")} · ${counted(classes.length, "class", "classes")}`;
  return h(
    "li",
    { "data-name": name },
    h(
      "a.card",
      { href: link(name), id: `network-${name}` },
      h("div.spread", h("h2", name), liveBadge(network)),
      h("p", "Predicts ", h("strong", label)),
      h("p.muted", rows ? size : "No rows yet"),
      h("div.news"),
    ),
  );
}

function isInView(element) {
  const { top, bottom } = element.getBoundingClientRect();
  return bottom > 0 && top < innerHeight;
}

/** It costs requests for each network, so only those in view are asked. */
async function showNews(tile) {
  const path = networkPath(tile.dataset.name);
  const jobs = await newest(`${path}/jobs`, 10).catch(() => ({ items: [] }));
  const job = jobs.items.findLast(isUnfinished);
  const running = job?.state === "running" && `Training, ${Math.floor(job.progress * 100)}% done`;
  fill(tile.querySelector(".news"), job && badge(running || "Waiting to train", "active"));
}

export const liveBadge = ({ live_version: live }) =>
  live ? badge(`Version ${live} is live`, "good") : badge("Not live yet");
