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

const failure = (error, retry) => el("p", { role: "alert" }, `${error.message}. `, el("button", { onclick: retry }, "Try again"));

/** A browser can forbid its storage. */
const stored = {
  get(key, area = "localStorage") {
    try {
      return JSON.parse(globalThis[area].getItem(`swemill ${key}`));
    } catch {
      return null;
    }
  },
  set: (key, value, area = "localStorage") => globalThis[area].setItem(`swemill ${key}`, JSON.stringify(value)),
};

/** Replaces what `root` holds. The control that had the focus is known again by its name or its title. */
function redraw(root, ...children) {
  const [focused, top] = [root.contains(document.activeElement) && document.activeElement, scrollY];
  const key = (it) => it.name || it.title || it.textContent;
  root.replaceChildren(...children.filter(Boolean));
  if (focused) [...root.querySelectorAll(focused.tagName)].find((it) => key(it) === key(focused))?.focus({ preventScroll: true });
  scrollTo(scrollX, top);
}

/** Its content is made when it is first opened. */
function fold(summary, content) {
  const node = el("details", el("summary", summary));
  const fill = async () => {
    try {
      node.replaceChildren(node.firstChild, await content());
    } catch (error) {
      node.replaceChildren(node.firstChild, failure(error, fill));
    }
  };
  node.addEventListener("toggle", fill, { once: true });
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
    const script = el("script", { src: path });
    // A file that has loaded has given its data by now, unless it is damaged.
    script.onload = script.onerror = () => {
      script.remove();
      reject(new Error(`${path} cannot be loaded`));
    };
    document.head.append(script);
  });
}
