// Bars, a histogram and a tree map, from plain elements.
"use strict";

/** Each row has a `name` and a `value`, and may have `text`, `kind`, `title`, `pick` and `picked`. */
function bars(rows, most = Math.max(...rows.map((it) => it.value))) {
  const bar = (row) =>
    el(
      `${row.pick ? "button" : "div"}.bar.${row.picked ? "picked" : "idle"}`,
      { onclick: row.pick ?? null, title: row.title ?? row.name },
      el("span.name", row.name),
      el("span.track", el(`span.fill.${row.kind ?? "plain"}`, { style: { width: `${(100 * row.value) / (most || 1)}%` } })),
      el("span.value", row.text ?? number(row.value)),
    );
  return el("div.bars", rows.map(bar));
}

/** Each column is a list of [kind, count], from the bottom. */
function histogram(columns, [low, high]) {
  const totals = columns.map((parts) => sum(parts, (it) => it[1]));
  const most = Math.max(1, ...totals);
  const part = ([kind, count]) =>
    el(`span.fill.${kind}`, { title: `${number(count)} ${kind}`, style: { height: `${(82 * count) / most}%` } });
  const column = (parts, at) => el("div.column", parts.map(part), el("small", totals[at] ? number(totals[at]) : ""));
  return el("div", el("div.histogram", columns.map(column)), el("div.axis", el("span", low), el("span", high)));
}

/** Halves the items by weight along the longer side, which keeps tiles near to square. */
function tiled(items, box) {
  if (items.length === 1) return [{ ...items[0], ...box }];
  const total = sum(items, (it) => it.value);
  let [count, weight] = [1, items[0].value];
  while (count < items.length - 1 && weight + items[count].value / 2 < total / 2) weight += items[count++].value;
  const [start, size] = box.width * 2.4 > box.height ? ["left", "width"] : ["top", "height"];
  const cut = (box[size] * weight) / total;
  return [
    ...tiled(items.slice(0, count), { ...box, [size]: cut }),
    ...tiled(items.slice(count), { ...box, [start]: box[start] + cut, [size]: box[size] - cut }),
  ];
}

/** Each item has a `name`, a `value` and `pick`. The largest comes first. */
function treemap(items) {
  const tile = ({ name, value, pick, left, top, width, height }) =>
    el(
      "button.tile",
      { onclick: pick, title: `${name}: ${counted(value, "task")}` },
      { style: { left: `${left}%`, top: `${top}%`, width: `${width}%`, height: `${height}%` } },
      { style: { background: `color-mix(in srgb, var(--accent) ${10 + (32 * value) / items[0].value}%, var(--card))` } },
      el("span", name),
      el("b", number(value)),
    );
  return el("div.treemap", tiled(items, { left: 0, top: 0, width: 100, height: 100 }).map(tile));
}
