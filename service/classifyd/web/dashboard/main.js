import { homePage } from "./pages/home.js";
import { networkPage } from "./pages/network.js";
import { start } from "./router.js";

// A file dropped beside its target would otherwise replace the page.
for (const type of ["dragover", "drop"]) {
  addEventListener(type, (event) => {
    if (event.dataTransfer.types.includes("Files")) event.preventDefault();
  });
}

// The second half of a double click would act twice, or on whatever has taken the button's place.
function ignoreRepeat(event) {
  if (event.detail < 2 || !event.target.closest("button:not(.repeats), a.button")) return;
  event.preventDefault();
  event.stopPropagation();
}
addEventListener("click", ignoreRepeat, { capture: true });

start(([section, name, tab, version], signal) =>
  section === "networks" && name ? networkPage(name, tab, version, signal) : homePage(signal),
);
