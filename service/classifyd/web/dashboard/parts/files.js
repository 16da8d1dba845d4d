// Choosing a file of rows and sending it. Only the service reads it.

import { call, networkPath } from "../api.js";
import { h, svg } from "../dom.js";
import { ask, choice } from "./dialog.js";
import { busy } from "./feedback.js";

export function dropZone(title, onFile) {
  const take = (file) => file && busy(zone, () => onFile(file));
  const input = h("input.hidden-text", {
    type: "file",
    onchange() {
      take(input.files[0]);
      input.value = ""; // So that the same file can be chosen again.
    },
  });
  const zone = h(
    "label.drop-zone",
    {
      ondragover: () => zone.classList.add("over"),
      ondragleave: () => zone.classList.remove("over"),
      ondrop(event) {
        zone.classList.remove("over");
        take(event.dataTransfer.files[0]);
      },
    },
    input,
    svg(
      "svg",
      { viewBox: "0 0 24 24", "aria-hidden": "true" },
      svg("path", { d: "M12 15V4M7.5 8.5 12 4l4.5 4.5M4 15v5h16v-5" }),
    ),
    h("strong", title),
    h("small", "Drop CSV, Excel, Parquet or JSON here, or ", h("u", "choose a file")),
  );
  return zone;
}

/** By the option that settles them: the question, and its answers as [text, value]. */
const QUESTIONS = {
  decimal: {
    title: "How does this file write decimals?",
    answers: () => [
      ["With a point, as in 1,234.5", "point"],
      ["With a comma, as in 1.234,5", "comma"],
    ],
  },
  date_order: {
    title: "How does this file write dates?",
    answers: () => [
      ["Day first, as in 31/12", "dmy"],
      ["Month first, as in 12/31", "mdy"],
    ],
  },
  sheet: {
    title: "Which sheet holds the rows?",
    answers: (detail) => [...detail.matchAll(/(['"])(.+?)\1/g)].map(([, , name]) => [name, name]),
  },
};

/** Runs `attempt(query)` until the file is no longer ambiguous. The answers are kept in `query`. */
export async function settling(attempt, query = {}) {
  for (;;) {
    try {
      return await attempt(query);
    } catch (problem) {
      const option = problem.code?.match(/^ambiguous_(.+)/)?.[1];
      if (!QUESTIONS[option] || query[`_${option}`]) throw problem;
      query[`_${option}`] = await answer(QUESTIONS[option], problem.message);
    }
  }
}

async function answer({ title, answers }, detail) {
  const doubt = detail.replace(/ (Add|Choose one with) _\w+=.*/, "");
  const choices = answers(doubt).map(([text, value]) => choice(text, value));
  const given = await ask(title, h("p", doubt), choices);
  if (!given) throw new Error(`The file was not read. ${doubt}`);
  return given;
}

/** Named after its file, a batch that is sent again replaces itself and doubles no rows. */
export const batchId = (file, query) =>
  [file.name, query._sheet]
    .filter(Boolean)
    .join("-")
    .replace(/^\.|[^\w.-]+/g, "_")
    .slice(0, 180);

export const putBatch = (name, id, file, query) =>
  call("PUT", `${networkPath(name)}/batches/${id}`, { body: file, query });
