// The first page: filters, charts of the tasks that pass them, and their list, a page at a time.
"use strict";

const PAGE = 50;
const MOST_TILES = 40;
const FACETS = { repo: "Repository", language: "Language", family: "Family", level: "Difficulty", horizon: "Horizon", labels: "Label" };
const REVIEWS = {
  "": ["Review: in use", (it) => !it.dropped],
  open: ["not yet kept or dropped", (it) => !it.dropped && !it.labels.includes(KEPT)],
  dropped: ["dropped", (it) => it.dropped],
  all: ["all", () => true],
};
const LEVELS = ["easy", "medium", "hard"];
const ORDERS = {
  Task: (it) => it.title,
  Family: (it) => it.family + it.strategy,
  Place: (it) => it.place,
  Failing: (it) => it.failing,
  Difficulty: (it) => (it.attempts ? it.score : -1),
  Resolved: (it) => (it.attempts ? it.resolved / it.attempts : -1),
};

class Overview {
  /** The filters are in the address, so that a view can be linked to and comes back. */
  constructor(data, root) {
    this.data = data;
    this.tasks = data.rows.map((row) => {
      const task = {};
      data.columns.forEach((name, at) => (task[name] = row[at]));
      // The estimate from a fix's size does not tell which tasks a model fails.
      if (!task.attempts) task.level = "not measured";
      task.place = `${task.repo}/${task.path}`;
      task.places = [...new Set([task.path, ...task.paths])].map((it) => `${task.repo}/${it}`);
      return task;
    });
    this.query = new URLSearchParams();
    this.search = el("input", { type: "search", placeholder: "Search titles, files, functions, ids", ariaLabel: "Search" });
    this.search.oninput = () => this.set("q", this.search.value);
    const select = (name, title) => el("select", { name, ariaLabel: title, onchange: (event) => this.set(name, event.target.value) });
    this.selects = Object.entries({ ...FACETS, review: "Review" }).map((it) => select(...it));
    [this.body, this.picked] = [el("div"), el("span")];
    root.replaceChildren(el("div.filters", this.search, this.selects, this.picked, el("a", { href: "#" }, "Clear")), this.body);
  }

  /** A label that was given a moment ago is among them. */
  options(name) {
    if (name === "review") return Object.entries(REVIEWS).map(([value, [text]]) => new Option(text, value));
    const values = [...grouped(this.tasks, (it) => it[name]).keys()].sort();
    return [new Option(`${FACETS[name]}: all`, ""), ...values.map((it) => new Option(it, it))];
  }

  link(query, task) {
    return `#${new URLSearchParams({ ...Object.fromEntries(query), task: task.id })}`;
  }

  set(name, value) {
    const query = new URLSearchParams(this.query);
    query.delete("page");
    if (value) query.set(name, value);
    else query.delete(name);
    history.replaceState(null, "", `#${query}`);
    this.show(query);
  }

  /** Makes a bar turn a filter on and off. */
  picks(name, value) {
    const picked = this.query.get(name) === value;
    return { name: value, picked, pick: () => this.set(name, picked ? "" : value) };
  }

  passes(query, names) {
    const wanted = names.map((name) => [name, query.get(name)]).filter((it) => it[1]);
    return (item) => wanted.every(([name, value]) => (name === "labels" ? item.labels.includes(value) : item[name] === value));
  }

  /** The task's files that lie in the place that is picked. */
  placesIn(query, task) {
    const place = query.get("place");
    return task.places.filter((it) => !place || it === place || it.startsWith(`${place}/`));
  }

  /** The tasks that pass the filters, in the list's order. `current` stays among them, whatever was decided about it. */
  chosen(query, current) {
    const words = (query.get("q") ?? "").toLowerCase().split(/\s+/).filter(Boolean);
    const text = (it) => (it.text ??= [it.id, it.title, ...it.places, it.entity, it.family, it.strategy, ...it.labels].join(" ").toLowerCase());
    const tests = [
      this.passes(query, [...Object.keys(FACETS), "strategy"]),
      (Object.hasOwn(REVIEWS, query.get("review")) ? REVIEWS[query.get("review")] : REVIEWS[""])[1],
      (it) => this.placesIn(query, it).length,
      (it) => words.every((word) => text(it).includes(word)),
    ];
    const tasks = this.tasks.filter((it) => it === current || tests.every((test) => test(it)));
    const [name, sign] = this.order(query);
    if (!Object.hasOwn(ORDERS, name)) return tasks;
    const keyed = tasks.map((it) => [ORDERS[name](it), it]);
    return keyed.sort(([a], [b]) => sign * (Number(a > b) - Number(a < b))).map((it) => it[1]);
  }

  order(query) {
    const order = query.get("order") ?? "";
    return order.startsWith("-") ? [order.slice(1), -1] : [order, 1];
  }

  show(query) {
    this.query = query;
    this.search.value = query.get("q") ?? "";
    for (const select of this.selects) {
      select.replaceChildren(...this.options(select.name));
      select.value = query.get(select.name) ?? "";
    }
    const remover = (name) => query.get(name) && el("button.chip.plain", { title: `Remove the filter on ${name}`, onclick: () => this.set(name, "") }, `${query.get(name)} ×`);
    redraw(this.picked, remover("place"), remover("strategy"));
    const tasks = this.chosen(query);
    const funnels = this.data.funnels.filter(this.passes(query, ["repo", "family"]));
    redraw(
      this.body,
      this.figures(tasks, funnels),
      el("div.grid", this.funnel(funnels), this.yields(funnels), this.difficulty(tasks), this.places(tasks), this.labels(tasks)),
      this.list(tasks),
    );
  }

  figures(tasks, funnels) {
    const [candidates, attempts] = [sum(funnels, (it) => it.candidates), sum(tasks, (it) => it.attempts)];
    const tried = tasks.filter((it) => it.attempts);
    const repos = new Set(tasks.map((it) => it.repo)).size;
    const figures = [
      [number(tasks.length), tasks.length < this.tasks.length ? `of ${counted(this.tasks.length, "task")}` : "tasks"],
      [number(repos), repos === 1 ? "repository" : "repositories"],
      [number(candidates), "candidates"],
      [candidates ? percent(sum(funnels, (it) => it.tasks) / candidates) : "–", "yield"],
      [number(attempts), "attempts"],
      [attempts ? percent(sum(tried, (it) => it.resolved / it.attempts) / tried.length) : "–", "pass@1"],
      ...(this.data.set_aside ? [[number(this.data.set_aside), "set aside"]] : []),
    ];
    return el("div.figures", figures.map(([value, name]) => el("div.card", el("b", value), el("span", name))));
  }

  funnel(funnels) {
    let left = sum(funnels, (it) => it.candidates);
    const rows = [{ name: "candidates", value: left }];
    for (const stage of this.data.stages) {
      const lost = this.data.reasons
        .filter((it) => it.stage === stage)
        .map(({ name, meaning }) => ({ name: `− ${name}`, title: meaning, kind: "lost", value: sum(funnels, (it) => it.rejected[name] ?? 0) }))
        .filter((it) => it.value);
      left -= sum(lost, (it) => it.value);
      const isLast = stage === this.data.stages.at(-1);
      if (lost.length || isLast) rows.push(...lost, { name: isLast ? "tasks" : stage, value: left, kind: isLast ? "easy" : "plain" });
    }
    return card("Funnel", "point at a reason for its meaning", rows[0].value ? bars(rows) : nothing("No candidate was decided here."));
  }

  yields(funnels) {
    const chart = (name) => {
      const rows = [...grouped(funnels.filter((it) => it[name]), (it) => it[name])].map(([key, own]) => {
        const [tasks, candidates] = [sum(own, (it) => it.tasks), sum(own, (it) => it.candidates)];
        return { ...this.picks(name, key), value: tasks / candidates, text: `${number(tasks)} / ${number(candidates)}`, candidates };
      });
      return bars(rows.sort((a, b) => b.candidates - a.candidates), 1);
    };
    return card("Yield", "tasks of candidates", el("h3", "By family"), chart("family"), el("h3", "By mutator"), el("div.scroll", chart("strategy")));
  }

  difficulty(tasks) {
    const measured = tasks.filter((it) => it.attempts);
    const tenths = grouped(measured, (it) => Math.min(9, Math.floor(it.score * 10)));
    const column = (own = []) => LEVELS.map((level) => [level, own.filter((it) => it.level === level).length]);
    const counts = (name, values) => {
      const groups = grouped(tasks, (it) => it[name]);
      return bars(values.map((it) => ({ ...this.picks(name, it), value: groups.get(it)?.length ?? 0, kind: name === "level" ? it : "plain" })));
    };
    return card(
      "Difficulty",
      `${number(measured.length)} of ${number(tasks.length)} measured`,
      measured.length
        ? [histogram(Array.from({ length: 10 }, (_, at) => column(tenths.get(at))), ["0", "1"]), counts("level", LEVELS)]
        : nothing(inline("Attempts measure it. `swemill rollout` makes some.")),
      el("h3", "Horizon"),
      counts("horizon", ["short", "medium", "long"]),
    );
  }

  /** It starts at the deepest folder that holds them all, and a tile leads into its own. */
  places(tasks) {
    const paths = [...grouped(tasks, (it) => this.placesIn(this.query, it))].map(([path, own]) => ({ parts: path.split("/"), value: own.length }));
    let depth = 0;
    while (paths.length && paths.every((it) => it.parts.length > depth + 1 && it.parts[depth] === paths[0].parts[depth])) depth++;
    const above = paths[0]?.parts.slice(0, depth) ?? [];
    const end = paths.length <= MOST_TILES && depth >= 2 ? Infinity : Math.max(2, depth + 1);
    const tiles = [...grouped(paths, (it) => it.parts.slice(depth, end).join("/"))]
      .map(([name, own]) => ({ name, value: sum(own, (it) => it.value), pick: () => this.set("place", [...above, name].join("/")) }))
      .sort((a, b) => b.value - a.value);
    const rest = tiles.splice(MOST_TILES);
    if (rest.length) tiles.push({ name: `${rest.length} more`, value: sum(rest, (it) => it.value), pick: null });
    const back = this.query.get("place") && el("button.link", { onclick: () => this.set("place", "") }, "Show all places");
    const node = card("Where the tasks lie", above.join("/"), tiles.length ? treemap(tiles) : nothing("No task passes the filters."), back);
    node.classList.add("wide");
    return node;
  }

  labels(tasks) {
    const rows = [...grouped(tasks, (it) => it.labels)].map(([name, own]) => ({ ...this.picks("labels", name), value: own.length }));
    const none = { name: "no label", value: tasks.filter((it) => !it.labels.length).length, kind: "lost" };
    return card("Labels", null, bars([...rows.sort((a, b) => b.value - a.value), none]));
  }

  list(tasks) {
    const [order, [name, sign]] = [this.query.get("order"), this.order(this.query)];
    const pages = Math.max(1, Math.ceil(tasks.length / PAGE));
    const page = Math.min(pages, Math.max(1, parseInt(this.query.get("page"), 10) || 1));
    const head = (title) =>
      el("th", el("button.link", { name: title, onclick: () => this.set("order", order === title ? `-${title}` : title) }, title, title === name && (sign > 0 ? " ↑" : " ↓")));
    const row = (it) =>
      el(
        "tr",
        el("td", el("a", { name: it.id, href: this.link(this.query, it) }, it.title || it.id), el("small", it.id, it.dropped && chip("dropped", "hard"), it.labels.map((label) => chip(label)))),
        el("td", it.family, el("small", it.strategy)),
        el("td", it.path, el("small", it.entity, it.places.length > 1 && ` and ${counted(it.places.length - 1, "more file")}`)),
        el("td", number(it.failing)),
        el("td", it.attempts ? chip(`${it.level} ${it.score.toFixed(2)}`, it.level) : "–"),
        el("td", it.attempts ? `${it.resolved} of ${it.attempts}` : "–"),
      );
    const turn = (text, to) => el("button", to < 1 || to > pages ? { ariaDisabled: "true" } : { onclick: () => this.set("page", String(to)) }, text);
    return card(
      "Tasks",
      number(tasks.length),
      el("div.table", el("table", el("thead", el("tr", Object.keys(ORDERS).map(head))), el("tbody", tasks.slice((page - 1) * PAGE, page * PAGE).map(row)))),
      el("div.pager", turn("Previous", page - 1), `Page ${number(page)} of ${number(pages)}`, turn("Next", page + 1)),
    );
  }
}
