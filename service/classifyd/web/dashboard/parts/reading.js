// How a file is read: the questions that settle it, its preview, and the controls that correct it.

import { call } from "../api.js";
import { fill, h } from "../dom.js";
import { ask, choice } from "./dialog.js";
import { field, plain, problemNote, scroller, select } from "./elements.js";
import { action } from "./feedback.js";

/** By the service's name for each. `answers` are [value, text] pairs. */
const OPTIONS = {
  header_row: { label: "Row with the column names", help: "Counted from 1; 0 if there is none." },
  separator: { label: "Separator", help: "One character, or tab." },
  sheet: {
    label: "Sheet",
    help: "For a workbook: its name or number.",
    question: "Which sheet holds the rows?",
  },
  decimal: {
    label: "Decimals",
    question: "How does this file write decimals?",
    answers: [
      ["point", "With a point, as in 1,234.5"],
      ["comma", "With a comma, as in 1.234,5"],
    ],
  },
  date_order: {
    label: "Dates",
    question: "How does this file write dates?",
    answers: [
      ["dmy", "Day first, as in 31/12"],
      ["mdy", "Month first, as in 12/31"],
      ["ymd", "Year first, as in 24/12/31"],
    ],
  },
  skip_rows: { label: "Rows to skip", help: "Below the column names." },
  charset: { label: "Text encoding", help: "For garbled letters, such as windows-1251." },
  escape: {
    label: "Quotes inside a cell",
    answers: [["backslash", 'After a backslash, as in \\"']],
  },
};

/** Runs `attempt(query)` until the file is no longer ambiguous. The answers are kept in `query`. */
export async function settling(file, attempt, query) {
  for (;;) {
    try {
      return await attempt(query);
    } catch (problem) {
      const name = problem.code?.match(/^ambiguous_(.+)/)?.[1];
      if (!OPTIONS[name]?.question || query[`_${name}`]) throw problem;
      const { question, answers = problem.choices.map((it) => [it, it]) } = OPTIONS[name];
      const given = await ask(
        question,
        h("p", h("strong", file.name), `: ${plain(problem.message)}`),
        answers.map(([value, text]) => choice(text, value)),
      );
      if (!given) throw new Error(`It was not read. ${plain(problem.message)}`);
      query[`_${name}`] = given;
    }
  }
}

/** The same, and when the file is refused, shows how it was read so that this can be corrected. */
export async function sendFile(file, attempt, query = {}) {
  for (;;) {
    try {
      return await settling(file, attempt, query);
    } catch (problem) {
      const refused = problem.status === 400 || problem.status === 422;
      if (!refused || !(await askHowToRead(file, query, problem.message))) throw problem;
    }
  }
}

/** For a file that was taken, but perhaps misread. Once corrected, `again` replaces its item. */
export function rereadButton(file, query, again) {
  const onclick = action(async () => {
    if (!(await askHowToRead(file, query))) return;
    await again(file, query);
    button.closest("li").remove();
  });
  const button = h("button.quiet", { onclick, "aria-label": `Misread? ${file.name}` }, "Misread?");
  return button;
}

function askHowToRead(file, query, refusal) {
  const { sample, controls, read } = fileReader(file, query, { known: refusal });
  const title = `How should ${file.name} be read?`;
  const content = h("div.stack.broad", refusal && problemNote(refusal), sample, controls);
  const answer = ask(title, content, choice("Try again", "again", "primary"));
  read();
  return answer;
}

/** The first rows, and controls that change `query`. A `known` refusal is not shown twice. */
export function fileReader(file, query, { onRead, known }) {
  const sample = h("div");
  let latest = 0;

  async function read() {
    const turn = ++latest;
    const attempt = () => call("POST", "v1/previews", { body: file, query: readingOptions(query) });
    const reply = await settling(file, attempt, query).catch((problem) => problem);
    if (turn !== latest) return;
    const failed = reply instanceof Error;
    fill(sample, failed ? reply.message !== known && problemNote(reply.message) : rowsOf(reply));
    for (const input of controls.querySelectorAll("[name]")) input.value = query[input.name] ?? "";
    onRead?.(failed ? null : reply);
  }

  function control([option, { label, help, answers }]) {
    const name = `_${option}`;
    const oninput = ({ target }) => {
      if (target.value) query[name] = target.value;
      else delete query[name];
    };
    // Read at once, so that the preview always shows what would be sent.
    const attributes = { name, oninput, onchange: read };
    const input = answers
      ? select(attributes, [["", "Automatic"], ...answers])
      : h("input", { ...attributes, placeholder: "Automatic" });
    return field(label, input, help);
  }

  const controls = h("div.fields", Object.entries(OPTIONS).map(control));
  return { sample, controls, read };
}

/** A preview refuses the rest of a query, such as the version that is to answer. */
function readingOptions(query) {
  return Object.fromEntries(Object.entries(query).filter(([name]) => name.slice(1) in OPTIONS));
}

function rowsOf({ columns, sample }) {
  const heading = (name) => h("th", { scope: "col" }, name);
  const row = (cells) =>
    h(
      "tr",
      cells.map((cell) => h("td", cell)),
    );
  const head = h("thead", h("tr", columns.map(heading)));
  return scroller("The first rows", h("table.sample", head, h("tbody", sample.map(row))));
}
