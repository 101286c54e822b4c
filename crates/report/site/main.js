// Shows the page that the address names.
"use strict";

/** The control that each key stands for on a task's page. */
const KEYS = { ArrowLeft: "previous", p: "previous", ArrowRight: "next", n: "next", k: "keep", d: "drop", l: "label", u: "back" };

const { style } = document.documentElement;
style.colorScheme = stored.get("theme") ?? "";
document.getElementById("theme").onclick = () => {
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
  stored.set("theme", style.colorScheme);
};

const [first, second] = ["overview", "task"].map((id) => document.getElementById(id));

addEventListener("keydown", (event) => {
  if (second.hidden || event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select")) return;
  const control = KEYS[event.key] && second.querySelector(`[name=${KEYS[event.key]}]`);
  if (!control) return;
  event.preventDefault();
  if (control.matches("input")) control.focus();
  else control.click();
});

// The page is drawn after the browser would have scrolled it.
history.scrollRestoration = "manual";
addEventListener("pagehide", () => stored.set("place", [location.href, scrollY], "sessionStorage"));

/** The way to the tasks before and after one, among those that pass the filters. */
function neighbours(overview, query, task) {
  const tasks = overview.chosen(query, task);
  const at = tasks.indexOf(task);
  const step = (name, text, other) => el("a", other ? { name, href: overview.link(query, other) } : { ariaDisabled: "true" }, text);
  const list = new URLSearchParams(query);
  list.delete("task");
  list.set("page", Math.floor(at / PAGE) + 1);
  return el(
    "nav",
    el("a", { name: "back", href: `#${list}` }, "← The list"),
    step("previous", "Previous task", tasks[at - 1]),
    `${number(at + 1)} of ${number(tasks.length)}`,
    step("next", "Next task", tasks[at + 1]),
    el("small", "Keys: p previous, n next, k keep, d drop, l label, u list"),
  );
}

async function start() {
  const overview = new Overview(await load("data/overview.js"), first);
  const marks = new Marks(overview);
  const repos = [...new Set(overview.tasks.map((it) => it.repo))];
  document.getElementById("subject").textContent = repos.length > 3 ? `${number(repos.length)} repositories` : repos.join(", ");
  let [scrolled, last] = [0, null];
  const route = async () => {
    const [address, query] = [location.hash, new URLSearchParams(location.hash.slice(1))];
    const id = query.get("task")?.toLowerCase();
    if (id === undefined) {
      const wasAway = first.hidden;
      [first.hidden, second.hidden] = [false, true];
      overview.show(query);
      if (wasAway) scrollTo(0, scrolled);
      if (wasAway) [...first.querySelectorAll("tbody a")].find((it) => it.name === last)?.focus();
      return;
    }
    const fitting = overview.tasks.filter((it) => it.id.toLowerCase().startsWith(id) || it.id.endsWith(id) || it.id.slice(-16).startsWith(id));
    const task = fitting.find((it) => it.id.toLowerCase() === id) ?? (fitting.length === 1 && fitting[0]);
    const shown = (page) => taskPage(task, page, marks.panel(task));
    const content = task && (await load(`data/tasks/${task.id}.js`).then(shown, (error) => [failure(error, route)]));
    if (location.hash !== address) return;
    [scrolled, last] = [first.hidden ? scrolled : scrollY, task.id];
    [first.hidden, second.hidden] = [true, false];
    redraw(second, ...(task ? [neighbours(overview, query, task), ...content] : [nothing(`This report has no one task ${id}.`)]));
    scrollTo(0, 0);
  };
  addEventListener("hashchange", route);
  await route();
  const [address, top] = stored.get("place", "sessionStorage") ?? [];
  if (address === location.href) scrollTo(0, top);
}

const begin = () => start().catch((error) => first.replaceChildren(failure(error, begin)));
begin();
