// Questions that must be answered before work can go on.

import { h } from "../dom.js";

export const choice = (text, value, style) => h("button", { value, class: style }, text);

/** Resolves to the value of the choice made, or to "" if the question was dismissed. */
export function ask(title, content, ...choices) {
  const cancel = h(
    "button.quiet",
    { type: "button", onclick: () => dialog.close("") },
    choices.length ? "Cancel" : "Close",
  );
  const actions = h("div.actions", choices, cancel);
  const form = h("form.stack", { method: "dialog" }, h("h2", title), content, actions);
  const dialog = h("dialog", { "aria-label": title }, form);
  document.body.append(dialog);
  dialog.showModal();
  if (dialog.querySelector(".danger")) cancel.focus();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue);
    });
  });
}

export const confirmDeletion = (what, consequence) =>
  ask(`Delete ${what}?`, h("p", consequence), choice("Delete", "delete", "danger"));
