// Builds elements. A string always becomes a text node, so users' text is never read as markup.

/** h("a.button.primary", {href, onclick}, "text", [more, children]); the attributes are optional. */
export const h = builder((tag) => document.createElement(tag));
export const svg = builder((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));

/** Replaces the children. Null and false are left out, so that `shown && child` works. */
export function fill(element, ...children) {
  const present = (child) => child != null && child !== false;
  element.replaceChildren(...children.flat(Infinity).filter(present));
  return element;
}

/** Runs a change that replaces elements, and gives the focus to the successor with the same id. */
export function keepingFocus(change) {
  const { id } = document.activeElement;
  change();
  const successor = id ? document.getElementById(id) : null;
  successor?.focus({ preventScroll: true });
  return successor;
}

/** Skips `draw` for data equal to the last, since redrawing would disturb whoever is reading. */
export function changesOnly(draw) {
  let drawn;
  return (data) => {
    const text = JSON.stringify(data);
    if (text !== drawn) draw(data);
    drawn = text;
  };
}

function builder(create) {
  return (selector, ...children) => {
    const [tag, ...classes] = selector.split(".");
    const element = create(tag);
    const attributes = children[0]?.constructor === Object ? children.shift() : {};
    for (const [name, value] of Object.entries(attributes)) assign(element, name, value);
    if (classes.length) element.classList.add(...classes);
    return fill(element, children);
  };
}

function assign(element, name, value) {
  if (value == null || value === false) return;
  if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
  else if (name.startsWith("--")) element.style.setProperty(name, value);
  else element.setAttribute(name, value);
}
