// A list that fetches its later pages when asked to.

import { get, nextPath } from "../api.js";
import { h } from "../dom.js";
import { action } from "./feedback.js";

/** `page` is the first of the list at `path`, and `item` makes an element of each of its items. */
export function pagedList(selector, path, page, item) {
  const list = h(selector, page.items.map(item));
  const onclick = action(async () => {
    page = await get(nextPath(path, page));
    list.append(...page.items.map(item));
    more.hidden = !page.next;
  });
  const more = h("div", { hidden: !page.next }, h("button", { onclick }, "Show more"));
  return [list, more];
}
