import { h } from "../dom.js";
import { percent } from "../format.js";
import { breakable } from "../parts/elements.js";

export const bar = (share) => h("span.bar", { "--share": share, "aria-hidden": "true" });

/** Each item is {label, share, faint}. A share of `longest` fills the width. */
export function barList(name, items, longest = 1) {
  const item = ({ label, share, faint }) => {
    const parts = [h("span", breakable(label)), bar(share / longest), h("b", percent(share))];
    return h("li", { class: faint && "faint" }, parts);
  };
  return h("ul.bars", { "aria-label": name }, items.map(item));
}
