import { h } from "../dom.js";
import { link } from "../router.js";
import { emptyState, select } from "./elements.js";

export function versionSelect(attributes, versions, chosen) {
  const listed = versions.some(({ version }) => version === chosen.version);
  const all = listed ? versions : [...versions, chosen];
  const option = ({ version, live }) => [version, `Version ${version}${live ? " (live)" : ""}`];
  return select(attributes, all.map(option), chosen.version);
}

/** Leads to the same tab for another version. */
export function versionPicker({ network, versions, version }, tab) {
  if (versions.length < 2) return null;
  const onchange = (event) => (location.hash = link(network.name, tab, event.target.value));
  return versionSelect({ id: "version", "aria-label": "Version", onchange }, versions, version);
}

export function untrained({ name, rows }) {
  const [tab, text] = rows ? ["train", "Go to training"] : ["data", "Add rows"];
  return emptyState(
    h("h2", "Nothing has been trained yet"),
    "Each training makes a version, which you can measure, try and compare here.",
    h("a.button.primary", { href: link(name, tab) }, text),
  );
}
