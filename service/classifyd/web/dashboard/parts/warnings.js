// The service's warnings, in plain words and with a way to where they can be mended.

import { h } from "../dom.js";
import { link } from "../router.js";
import { prose } from "./elements.js";

/** `text` stands in for a message that speaks of the API; `review` names a part of `tab`. */
const EXPLAINED = {
  accuracy_dropped: { headline: "It is right less often than when it was tested" },
  accuracy_unchecked: {
    headline: "The promised accuracy could not be checked",
    text: () => "This version kept no test rows. It answers where it is at least that sure.",
  },
  accuracy_unreachable: {
    headline: "This version answers no row",
    text: () => "It cannot keep the promised accuracy. Promise less, or train on more rows.",
    review: "promise",
    tab: "results",
  },
  class_never_answered: {
    headline: "It hardly ever finds some of the classes",
    text: (_, message) =>
      message.replace(/, say how costly.*/, ", choose “Weigh the cost of a miss” under Results."),
  },
  column_drifted: { headline: "A column has changed" },
  duplicate_rows: { headline: "Many rows appear twice", review: "files" },
  empty_column: { headline: "A column is empty" },
  id_column: {
    headline: "A column was ignored",
    text: (column) => `“${column}” seems only to number the rows. To use it, give it a kind.`,
    review: "columns",
  },
  kind_inherited: { headline: "A column kept its earlier kind" },
  label_leak: {
    headline: "A column may be giving the answer away",
    text: (column) =>
      `“${column}” alone all but reveals the answer. If you would not know it when you ask for ` +
      "a prediction, set it to Ignore and train again.",
    review: "columns",
  },
  label_like_id: { headline: "The label may be the wrong column" },
  label_like_measurement: { headline: "The label looks like an amount, not a class" },
  no_better_than_guessing: {
    headline: "It has learned nothing useful",
    text: () =>
      "It does no better than guessing. The columns may say nothing about the answer, or it may " +
      "need more rows or longer training.",
    review: "columns",
  },
  no_text_encoder: { headline: "A text encoder could make it more accurate" },
  no_validation: {
    headline: "Its accuracy is unknown",
    text: () =>
      "No rows were kept aside to test it: there are too few, or the settings say so. " +
      "Under Results, you can measure it on another file.",
  },
  other_notation: {
    headline: "Numbers or dates are written differently here",
    text: (column) => `“${column}” was read as this file suggests, and not as in training.`,
  },
  out_of_range: { headline: "A number is far from any it has seen" },
  promotion_held: { headline: "A new version was held back", review: "training", tab: "train" },
  retraining_failed: { headline: "Retraining failed", review: "training", tab: "train" },
  unfamiliar_text: { headline: "It knows none of these words" },
  rare_class: { headline: "Some classes have too few examples", review: "classes" },
  unordered_classes: {
    headline: "The classes may be in the wrong order",
    text: () =>
      "The floor encoding puts the classes on a line, here alphabetically. Put them in their " +
      "real order. If they have none, the argmax encoding is more accurate.",
    review: "classes",
  },
};

/** With the network's `name`, warnings link to its tabs. */
export function warningList(warnings, name, title = "Warnings") {
  if (!warnings.length) return null;
  const item = ({ code, message, column }) => {
    const { headline, text, review, tab = "data" } = EXPLAINED[code] ?? {};
    const way = name && review && h("a", { href: link(name, tab) }, `Review the ${review}`);
    const body = h("p", text?.(column, message) ?? prose(message), " ", way);
    return h("li", headline && h("strong", headline), body);
  };
  return h("ul.warnings", { "aria-label": title }, warnings.map(item));
}
