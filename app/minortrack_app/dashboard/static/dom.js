// Building elements. Strings only ever become text nodes and attribute values.

export const byId = (id) => document.getElementById(id);

/** `html("a.big", {href}, "text", child)`. The attributes may be left out. */
export const html = builder("http://www.w3.org/1999/xhtml");
export const svg = builder("http://www.w3.org/2000/svg");

function builder(namespace) {
  return (selector, ...children) => {
    const [tag, ...classes] = selector.split(".");
    const element = document.createElementNS(namespace, tag);
    if (classes.length) element.classList.add(...classes);
    if (children[0]?.constructor === Object) {
      for (const [name, value] of Object.entries(children.shift())) assign(element, name, value);
    }
    element.append(...present(children));
    return element;
  };
}

/**
 * Make `parent` hold `children`, but keep the nodes that can stay: they have focus and clicks.
 * A node that stays keeps its handlers, so one that does something else needs another `data-key`.
 */
export function patch(parent, ...children) {
  const wanted = present(children).map((child) => (child.nodeType ? child : new Text(child)));
  wanted.forEach((node, i) => {
    const old = parent.childNodes[i];
    if (!old) parent.append(node);
    else if (identity(old) !== identity(node)) old.replaceWith(node);
    else if (!old.isEqualNode(node)) imitate(old, node);
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

const identity = (node) => `${node.nodeName} ${node.dataset?.key}`;

function imitate(old, node) {
  if (node instanceof Text) {
    old.data = node.data;
    return;
  }
  for (const name of old.getAttributeNames())
    if (!node.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of node.attributes) assign(old, name, value);
  patch(old, ...node.childNodes);
}

function assign(element, name, value) {
  if (name === "style")
    element.style.cssText = value; // the policy forbids the attribute
  else if (name.startsWith("on")) element[name] = value;
  else if (value !== false) element.setAttribute(name, value);
}

const present = (children) => children.flat().filter((child) => child != null && child !== false);

/** Buttons of which the `chosen` one is pressed. `options` are pairs of label and value. */
export function choice(label, options, chosen, onChoose) {
  const buttons = options.map(([text, value]) =>
    html("button", { "aria-pressed": `${value === chosen}`, onclick: () => onChoose(value) }, text),
  );
  return html("div.choice", { role: "group", "aria-label": label }, buttons);
}

/** An equation whose lines break only before a sign. */
export const equation = (text) =>
  html(
    "span.equation",
    text.split(/ (?=[+−≈=±] )/).flatMap((term) => [html("span", term), " "]),
  );
