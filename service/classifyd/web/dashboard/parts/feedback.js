// Tells people that their action is under way, has worked or has failed.

import { announce, refresh } from "../router.js";
import { problemNote } from "./elements.js";

const TOAST_MILLISECONDS = 4000;
let toastTimer;

export function toast(text) {
  const element = document.getElementById("toast");
  element.textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (element.textContent = ""), TOAST_MILLISECONDS);
}

/** Runs `work`, and shows its failure in the part of the page that holds `control`. */
export async function reporting(control, work) {
  const place = control.closest("form, section");
  place?.querySelector(":scope > .problem")?.remove();
  try {
    await work();
  } catch (error) {
    // What the page shows was deleted elsewhere.
    if (error.status === 404) await refresh();
    if (!place?.isConnected) return announce(error.message);
    const note = problemNote(error.message);
    place.append(note);
    note.scrollIntoView({ block: "nearest" });
  }
}

/** The same, with `control` busy meanwhile. It is not disabled, which would drop the focus. */
export async function busy(control, work) {
  if (control.hasAttribute("aria-busy")) return;
  control.setAttribute("aria-busy", "true");
  await reporting(control, work);
  control.removeAttribute("aria-busy");
}

/** A listener for a button's click or a form's submission. */
export const action = (work) => (event) => {
  event.preventDefault();
  busy(event.submitter ?? event.currentTarget, work);
};
