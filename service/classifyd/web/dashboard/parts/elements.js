// The pieces that every page is made of.

import { h } from "../dom.js";

let lastId = 0;
const newId = () => `part-${++lastId}`;

export function card(title, lead, ...content) {
  const id = newId();
  const header = h("header", h("h2", { id }, title), lead && h("p.muted", lead));
  return h("section.card", { "aria-labelledby": id }, header, content);
}

export const emptyState = (heading, text, action) =>
  h("section.card.empty", heading, h("p.muted", text), action);

export const badge = (text, tone) => h("span.badge", { class: tone }, text);

export const problemNote = (text) => h("p.problem", { role: "alert" }, prose(text));

/** The service's messages put `names` in backticks. */
export const prose = (text) =>
  text.split(/`([^`]+)`/).map((part, place) => (place % 2 ? h("code", part) : part));

export function field(label, control, help) {
  control.id ||= newId();
  const note = help && h("small", { id: newId() }, prose(help));
  if (note) control.setAttribute("aria-describedby", note.id);
  return h("div.field", h("label", { for: control.id }, label), control, note);
}

/** A radio button or a checkbox, with its explanation. */
export const option = (input, title, text) =>
  h("label.option", input, h("span", h("strong", title), h("small", text)));

/** `options` are [value, text] pairs. */
export function select(attributes, options, chosen) {
  const entry = ([value, text]) => h("option", { value, selected: value === chosen }, text);
  return h("select", attributes, options.map(entry));
}

/** It can take the focus, so that the keyboard can scroll it. */
export const scroller = (label, content) =>
  h("div.scroller", { role: "group", "aria-label": label, tabindex: 0 }, content);

/** Each row's first cell is its heading. `style` names a class of the table. */
export function table(label, headings, rows, style) {
  const head = h(
    "tr",
    headings.map((heading) => h("th", { scope: "col" }, heading)),
  );
  const body = rows.map(([first, ...cells]) =>
    h(
      "tr",
      h("th", { scope: "row" }, first),
      cells.map((cell) => h("td", cell)),
    ),
  );
  const attributes = { "aria-label": label, class: style };
  return scroller(label, h("table", attributes, h("thead", head), h("tbody", body)));
}

export const hiddenText = (text) => h("span.hidden-text", text);
