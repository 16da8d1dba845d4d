import { homePage } from "./pages/home.js";
import { networkPage } from "./pages/network.js";
import { start } from "./router.js";

// A file dropped beside its target would otherwise replace the page.
for (const type of ["dragover", "drop"]) {
  addEventListener(type, (event) => {
    if (event.dataTransfer.types.includes("Files")) event.preventDefault();
  });
}

start(([section, name, tab, version], signal) =>
  section === "networks" && name ? networkPage(name, tab, version, signal) : homePage(),
);
