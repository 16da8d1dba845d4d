import { h } from "../dom.js";
import { counted, whole } from "../format.js";
import { card, scroller } from "../parts/elements.js";

/** A larger grid cannot be read, so only its commonest mistakes are listed. */
const MOST_CLASSES = 40;
const MOST_ROOMY_CLASSES = 5;

/** `matrix[true][predicted]` counts rows. */
export function confusionCard(matrix, classes) {
  const drawn = classes.length <= MOST_CLASSES;
  return card(
    "Where it goes wrong",
    drawn && "The confusion matrix: what each class was taken for.",
    drawn && grid(matrix, classes),
    mistakes(matrix, classes, drawn ? 3 : 12),
  );
}

function grid(matrix, classes) {
  const heading = (scope) => (name) => h("th", { scope, title: name }, h("span", name));
  const row = (counts, truth) => {
    const total = counts.reduce((sum, count) => sum + count) || 1;
    const cell = (count, answer) => {
      const tone = count === 0 ? "none" : answer === truth ? "right" : "wrong";
      const share = count / total;
      return h(`td.${tone}`, { class: share > 0.75 && "most", "--share": share }, whole(count));
    };
    return h("tr", heading("row")(classes[truth]), counts.map(cell));
  };
  const head = h(
    "thead",
    h("tr", h("td"), h("th.axis", { scope: "colgroup", colspan: classes.length }, "It answered")),
    h("tr", h("th.axis", { scope: "col" }, "Truly"), classes.map(heading("col"))),
  );
  const table = h("table.confusion", { "--classes": classes.length }, head);
  table.append(h("tbody", matrix.map(row)));
  if (classes.length > MOST_ROOMY_CLASSES) {
    table.classList.add("dense");
    table.classList.toggle(
      "slanted",
      classes.some((name) => name.length > 3),
    );
  }
  return scroller("Confusion matrix", table);
}

function mistakes(matrix, classes, most) {
  const found = matrix
    .flatMap((counts, truth) => counts.map((count, answer) => ({ count, truth, answer })))
    .filter(({ count, truth, answer }) => count && truth !== answer)
    .sort((a, b) => b.count - a.count);
  if (!found.length) return h("p.muted", "It made no mistakes on these rows.");
  const item = ({ count, truth, answer }) =>
    h(
      "li",
      h("div", h("strong", classes[truth]), " taken for ", h("strong", classes[answer])),
      h("small", counted(count, "time")),
    );
  return h("div", h("h3", "Commonest mistakes"), h("ul.rows", found.slice(0, most).map(item)));
}
