// The settings form, made from the API's own description of them. The service checks the values.

import { h } from "../dom.js";
import { settingName, settingValue } from "../format.js";
import { field, select } from "../parts/elements.js";

/** The description lists the settings that matter most first. */
const ALWAYS_SHOWN = 2;

export function settingsForm(description, saved) {
  const controls = Object.entries(description.properties).map(([name, property]) => {
    const [schema] = property.anyOf;
    const options = schema.type === "boolean" ? [true, false] : schema.enum;
    const control = options ? listControl(options, saved[name]) : textControl(schema, saved[name]);
    return { name, property, ...control };
  });
  const read = () => Object.fromEntries(controls.map(({ name, value }) => [name, value()]));

  function showDefaults() {
    const recipe = read().recipe;
    for (const { name, property, showDefault } of controls) {
      const defaults = property["x-defaults"];
      const usual = recipe && name !== "recipe" ? defaults[recipe] : Object.values(defaults)[0];
      showDefault(`${settingValue(usual)} (default)`);
    }
  }

  const fieldOf = ({ name, input, property, hint = "" }) =>
    field(settingName(name), input, property.description + hint);
  const others = controls.slice(ALWAYS_SHOWN);
  const changed = others.filter(({ name }) => name in saved).length;
  const element = h(
    "div.stack",
    { onchange: showDefaults },
    h("div.fields.wide", controls.slice(0, ALWAYS_SHOWN).map(fieldOf)),
    h(
      "details",
      h("summary", "More settings", changed > 0 && ` (${changed} changed)`),
      h("div.fields", others.map(fieldOf)),
    ),
  );
  showDefaults();
  return { element, read };
}

function listControl(options, saved) {
  const listed = options.map((option) => [option, settingValue(option)]);
  const input = select({}, [["", ""], ...listed], saved);
  return {
    input,
    value: () => options[input.selectedIndex - 1] ?? null,
    showDefault: (text) => (input.options[0].text = text),
  };
}

function textControl(schema, saved) {
  const input = h("input", { value: saved != null && settingValue(saved), spellcheck: "false" });
  return {
    input,
    hint: schema.type === "array" && !schema.minItems ? " Type `64, 32` or `none`." : "",
    value: () => (input.value.trim() ? parse(input.value.trim(), schema) : null),
    showDefault: (text) => (input.placeholder = text),
  };
}

/** The reverse of `settingValue`. What cannot be parsed is sent as typed, to be refused clearly. */
function parse(text, schema) {
  if (schema.type === "array") {
    const items = text === "none" ? [] : (text.match(/[^\s,[\]]+/g) ?? []);
    return items.map((item) => parse(item, schema.items));
  }
  if (Number.isFinite(Number(text))) return Number(text);
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}
