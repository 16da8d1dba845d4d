// The pieces that every page is made of.

import { fill, h } from "../dom.js";
import { counted } from "../format.js";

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
  plain(text)
    .split(/`([^`]+)`/)
    .map((part, place) => (place % 2 ? h("code", part) : part));

const API_WORDS =
  /\b(_(header_row|skip_rows|separator|escape|charset|sheet|decimal|date_order)|promote: true)\b/;

/** A message without its closing advice on what to send, since the pages have controls for that. */
export const plain = (text) =>
  text.replace(/(?<=[.?]) [^.\n]*\.$/gm, (last) => (API_WORDS.test(last) ? "" : last));

/** A name such as total_day_minutes, which may then break at its underscores and not in mid-word. */
export const breakable = (name) =>
  typeof name === "string"
    ? name.split(/(?<=_)/).map((part, place) => [place > 0 && h("wbr"), part])
    : name;

export function field(label, control, help) {
  control.id ||= newId();
  const note = help && h("small", { id: newId() }, prose(help));
  if (note) control.setAttribute("aria-describedby", note.id);
  return h("div.field", h("label", { for: control.id }, breakable(label)), control, note);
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
      h("th", { scope: "row" }, breakable(first)),
      cells.map((cell) => h("td", cell)),
    ),
  );
  const attributes = { "aria-label": label, class: style };
  return scroller(label, h("table", attributes, h("thead", head), h("tbody", body)));
}

/** Shows `render(items)` for up to `most` of them, and the rest when asked. `noun` is as for `counted`. */
export function folded(items, most, noun, render) {
  const rest = items.slice(most);
  const more = counted(rest.length, ...[noun].flat().map((form) => `more ${form}`));
  const ontoggle = () => fill(details, details.firstChild, details.open && render(rest));
  const details = h("details", { ontoggle }, h("summary", more));
  return [render(items.slice(0, most)), rest.length > 0 && details];
}

/** Each is [name, figure, meaning], or false. */
export function measures(items) {
  const item = ([name, figure, meaning]) =>
    h("div", h("dt", name), h("dd", h("b", figure), h("small", meaning)));
  return h("dl.measures", items.filter(Boolean).map(item));
}

/** Shows `render(names)` for up to `most` of the columns, and a search for the others. */
export function columnFinder(names, most, render) {
  if (names.length <= most) return render(names);
  const [found, count] = [h("div"), h("small", { role: "note" })];
  function show() {
    const wanted = search.value.trim().toLowerCase();
    const matches = names.filter((name) => name.toLowerCase().includes(wanted));
    fill(found, render(matches.slice(0, most)));
    fill(count, `Showing ${Math.min(most, matches.length)} of ${counted(names.length, "column")}`);
  }
  const label = "Find a column";
  const search = h("input", {
    type: "search",
    placeholder: label,
    "aria-label": label,
    oninput: show,
  });
  show();
  return [h("div.spread", search, count), found];
}

export const hiddenText = (text) => h("span.hidden-text", text);
