// The service's key. It is kept until the tab closes, and apart for each path prefix.

import { h } from "./dom.js";
import { ask, choice } from "./parts/dialog.js";
import { field, problemNote } from "./parts/elements.js";

const SLOT = `classifyd key ${location.pathname}`;
const forget = document.getElementById("forget-key");
let asking = null;

export const storedKey = () => sessionStorage.getItem(SLOT);

/** Resolves to whether a key was given. Requests that are refused together share one question. */
export function askForKey(refusal) {
  asking ??= question(refusal).finally(() => (asking = null));
  return asking;
}

async function question(refusal) {
  const input = h("input", {
    type: "password",
    required: true,
    autocomplete: "current-password",
    pattern: "[ -~]+",
    title: "A key has only ASCII letters, digits and punctuation.",
  });
  const given = await ask(
    "This service needs a key",
    [
      h("p", "Whoever runs it chose one as ", h("code", "CLASSIFYD_API_KEY"), "."),
      field("Key", input, "It is remembered until you close this tab."),
      refusal && problemNote(refusal),
    ],
    choice("Unlock", "unlock", "primary"),
  );
  if (given) sessionStorage.setItem(SLOT, input.value.trim());
  forget.hidden = !storedKey();
  return Boolean(given);
}

forget.hidden = !storedKey();
forget.addEventListener("click", () => {
  sessionStorage.removeItem(SLOT);
  location.reload();
});
