// The list of networks, and the way to a new one.

import { list } from "../api.js";
import { fill, h } from "../dom.js";
import { counted } from "../format.js";
import { badge } from "../parts/elements.js";
import { dropZone } from "../parts/files.js";
import { link } from "../router.js";
import { newNetworkForm } from "./new-network.js";

const STEPS = [
  ["Bring a table", "One row for each example, with the right answer in one of the columns."],
  ["Train", "The network learns from your rows, and is tested on some that it never saw."],
  ["Ask it", "Try new rows here, then call it from your own programs."],
];

export async function homePage() {
  const networks = await list("v1/networks");
  const page = h("div.stack.roomy");
  const begin = async (file) => {
    const taken = networks.map(({ name }) => name);
    fill(page, await newNetworkForm(file, taken));
    scrollTo(0, 0);
    page.querySelector("select, input").focus();
  };
  return fill(page, networks.length ? overview(networks, begin) : welcome(begin));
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

const overview = (networks, begin) => [
  h("h1", "Networks"),
  h("section.stack", dropZone("Start a new network from a file", begin)),
  h("ul.networks", networks.map(tile)),
];

function tile(network) {
  const { name, label, rows, classes } = network;
  return h(
    "li",
    h(
      "a.card",
      { href: link(name) },
      h("div.spread", h("h2", name), liveBadge(network)),
      h("p", "Predicts ", h("strong", label)),
      h("p.muted", `${counted(rows, "row")} · ${counted(classes.length, "class", "classes")}`),
    ),
  );
}

export const liveBadge = ({ live_version: live }) =>
  live ? badge(`Version ${live} is live`, "good") : badge("Not live yet");
