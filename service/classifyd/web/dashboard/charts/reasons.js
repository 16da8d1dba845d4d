// Why a row got its answer: a bar for each column, to the right if it speaks for the answer.

import { h } from "../dom.js";
import { cellText } from "../format.js";
import { breakable, hiddenText } from "../parts/elements.js";

export function reasonBars(reasons, label) {
  const telling = reasons.filter(({ effect }) => effect);
  if (!telling.length) return null;
  const largest = Math.abs(telling[0].effect);
  const item = ({ column, value, effect }) => {
    const side = effect > 0 ? "for" : "against";
    return h(
      "li",
      h("span", breakable(column), " ", h("b", cellText(value))),
      h(
        `span.push.${side}`,
        { "--share": Math.abs(effect) / largest },
        hiddenText(`speaks ${side}`),
      ),
    );
  };
  return h(
    "div.reasons",
    h("h3", `Why ${label}? `, h("small", "Compared with a typical row")),
    h("div.sides", { "aria-hidden": "true" }, h("small", "Against"), h("small", "For")),
    h("ul", { "aria-label": "Reasons" }, telling.map(item)),
  );
}
