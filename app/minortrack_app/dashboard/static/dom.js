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

/** Make `parent` hold `children`, but keep the nodes that can stay: they have focus and clicks. */
export function patch(parent, ...children) {
  const wanted = present(children).map((child) => (child.nodeType ? child : new Text(child)));
  wanted.forEach((node, i) => {
    const old = parent.childNodes[i];
    if (!old) parent.append(node);
    else if (old.nodeName !== node.nodeName) old.replaceWith(node);
    else if (!old.isEqualNode(node)) imitate(old, node);
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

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

/** Buttons of which one is pressed, at first the first. `options` are pairs of label and value. */
export function choice(label, options, onChange) {
  const buttons = options.map(([text, value], i) =>
    html("button", { "aria-pressed": String(i === 0), onclick: () => press(i, value) }, text),
  );
  function press(pressed, value) {
    buttons.forEach((button, i) => button.setAttribute("aria-pressed", i === pressed));
    onChange(value);
  }
  return html("div.choice", { role: "group", "aria-label": label }, buttons);
}

/** An equation whose lines break only before a sign. */
export const equation = (text) =>
  html(
    "span.equation",
    text.split(/ (?=[+−≈=±] )/).flatMap((term) => [html("span", term), " "]),
  );
