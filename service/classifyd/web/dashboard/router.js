// Shows the page that the address names. Routes are in the fragment, so the server needs none.

import { fill, h, keepingFocus } from "./dom.js";
import { emptyState } from "./parts/elements.js";

const main = document.querySelector("main");
let pageAt;
let visit = new AbortController();

export const link = (...parts) => `#/${["networks", ...parts].join("/")}`;

/** `pages(parts, signal)` resolves to a page's content; the signal aborts when it is left. */
export function start(pages) {
  pageAt = pages;
  addEventListener("hashchange", () => refresh().then(() => scrollTo(0, 0)));
  // A link to the present address changes no hash, yet should start the page afresh.
  addEventListener("click", ({ target }) => {
    if (target.closest("a")?.href === location.href) refresh();
  });
  refresh();
}

export async function refresh() {
  visit.abort();
  const { signal } = (visit = new AbortController());
  main.setAttribute("aria-busy", "true");
  const content = await pageAt(location.hash.split("/").slice(1), signal).catch(failurePage);
  if (signal.aborted) return;
  const focused = keepingFocus(() => fill(main, content));
  main.removeAttribute("aria-busy");
  const heading = main.querySelector("h1");
  document.title = `${heading.textContent} · classifyd`;
  if (!focused) {
    heading.tabIndex = -1;
    heading.focus({ preventScroll: true });
  }
}

function failurePage(error) {
  if (!error.code && !error.status) console.error(error);
  if (error.status === 404) {
    const home = h("a.button.primary", { href: "#/" }, "See all networks");
    return emptyState(h("h1", "Not found"), error.message, home);
  }
  const again = h("button.primary", { onclick: refresh }, "Try again");
  return emptyState(h("h1", "This page could not be shown"), error.message, again);
}
