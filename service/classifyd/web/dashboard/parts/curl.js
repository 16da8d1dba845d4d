// A request as a command to paste into a terminal.

import { fill, h } from "../dom.js";
import { storedKey } from "../key.js";
import { card } from "./elements.js";
import { toast } from "./feedback.js";

const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

export function curlCard(path, lead) {
  const command = h("pre", { tabindex: 0, role: "group", "aria-label": "curl command" });
  const show = (json) => {
    // Spaces between the cells give the line somewhere to wrap.
    const body = JSON.stringify(json, null, 1).replace(/(,?)\n */g, (_, comma) => comma && ", ");
    const lines = [
      `curl ${quoted(new URL(path, document.baseURI).href)}`,
      // The key itself stays off the screen and the clipboard.
      storedKey() && '-H "Authorization: Bearer $CLASSIFYD_API_KEY"',
      "-H 'Content-Type: application/json'",
      `-d ${quoted(body)}`,
    ];
    fill(command, lines.filter(Boolean).join(" \\\n  "));
  };
  const copy = h("button", { onclick: () => copyText(command) }, "Copy as curl");
  return { show, element: card("From your own code", lead, command, h("div.actions", copy)) };
}

async function copyText(element) {
  try {
    await navigator.clipboard.writeText(element.textContent);
  } catch {
    // Pages on plain HTTP have no clipboard object.
    getSelection().selectAllChildren(element);
    if (!document.execCommand("copy")) return toast("The command is selected, ready to copy.");
  }
  toast("Copied.");
}
