// Shows the page that the address names. Routes are in the fragment, so the server needs none.

import { fill, h, keepingFocus } from "./dom.js";
import { emptyState, problemNote } from "./parts/elements.js";

const WATCH_MILLISECONDS = 4000;
const main = document.querySelector("main");
let pageAt;
let visit = new AbortController();

export const link = (...parts) => `#/${["networks", ...parts].filter(Boolean).join("/")}`;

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

export async function go(address) {
  history.pushState(null, "", address);
  await refresh();
  scrollTo(0, 0);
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

/** Tells of a failure whose own part of the page is gone. */
export function announce(text) {
  main.prepend(problemNote(text));
  scrollTo(0, 0);
}

/** Others change the service too, so `look` runs now and then, and on coming back to the page. */
export function watch(signal, look) {
  let looking = false;
  async function check() {
    if (looking || document.hidden || document.querySelector("dialog")) return;
    looking = true;
    await look().catch((problem) => problem.status === 404 && !signal.aborted && refresh());
    looking = false;
  }
  if (signal.aborted) return;
  const timer = setInterval(check, WATCH_MILLISECONDS);
  signal.addEventListener("abort", () => clearInterval(timer));
  for (const type of ["focus", "visibilitychange"]) addEventListener(type, check, { signal });
}

function failurePage(error) {
  if (!error.code && !error.status) console.error(error);
  if (error.status === 404) {
    const home = h("a.button.primary", { href: "#/" }, "See all networks");
    return emptyState(h("h1", "Not found"), `${error.message} It may have been deleted.`, home);
  }
  const again = h("button.primary", { onclick: refresh }, "Try again");
  return emptyState(h("h1", "This page could not be shown"), error.message, again);
}
