// Builds elements and loads data. A string only ever becomes a text node, never markup.
"use strict";

/** `tag` may end in classes, as in "span.chip". A plain object among `children` sets properties. */
function el(tag, ...children) {
  const [name, ...classes] = tag.split(".");
  const node = document.createElement(name);
  node.classList.add(...classes);
  for (const child of children.flat(2)) {
    if (child === null || child === undefined || child === false) continue;
    if (child.constructor === Object) {
      const { style, ...properties } = child;
      Object.assign(node, properties);
      Object.assign(node.style, style);
    } else {
      node.append(child);
    }
  }
  return node;
}

const number = (count) => count.toLocaleString("en");
const percent = (share) => `${Math.round(100 * share)}%`;
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);
const chip = (text, kind = "plain") => el(`span.chip.${kind}`, text);
const nothing = (text) => el("p.quiet", text);
const card = (title, remark, ...content) =>
  el("section.card", el("h2", title, remark && el("small", remark)), ...content);

/** Its content is made when it is first opened. */
function fold(summary, content) {
  const node = el("details", el("summary", summary));
  node.addEventListener("toggle", async () => node.append(await content()), { once: true });
  return node;
}

/** Items by key. `key` may give several. */
function grouped(items, key) {
  const groups = new Map();
  const add = (name, item) => groups.get(name)?.push(item) ?? groups.set(name, [item]);
  for (const item of items) {
    const names = key(item);
    if (Array.isArray(names)) names.forEach((name) => add(name, item));
    else add(names, item);
  }
  return groups;
}

const awaited = new Map();

/** Each file of data calls this. */
function received(path, data) {
  awaited.get(path)?.splice(0).forEach((resolve) => resolve(data));
}

function load(path) {
  return new Promise((resolve, reject) => {
    awaited.set(path, [...(awaited.get(path) ?? []), resolve]);
    const script = el("script", { src: path, onload: () => script.remove() });
    script.onerror = () => reject(new Error(`${path} cannot be loaded`));
    document.head.append(script);
  });
}
