// Whatever comes from a trace, a model or a memory enters the waterfall and the console as a text node, here.

export const byId = (id) => document.getElementById(id);

/** `name` is a tag with any classes, as in "p.aside". A child that is null, false or empty is left out. */
export function element(name, properties = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  const made = Object.assign(document.createElement(tag), properties);
  if (classes.length) made.classList.add(...classes);
  made.append(...children.filter(Boolean));
  return made;
}

/** The parts of a text, with what stands between backticks as code. */
export const withCode = (text) => text.split("`").map((part, at) => (at % 2 ? element("code", {}, part) : part));

export function drawing(tag, attributes = {}, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}
