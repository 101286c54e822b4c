// Shows the page that the address names.
"use strict";

document.getElementById("theme").onclick = () => {
  const style = document.documentElement.style;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
};

async function start() {
  const [first, second] = ["overview", "task"].map((id) => document.getElementById(id));
  const overview = new Overview(await load("data/overview.js"), first);
  const repos = [...new Set(overview.tasks.map((it) => it.repo))];
  document.getElementById("subject").textContent = repos.length > 3 ? `${number(repos.length)} repositories` : repos.join(", ");
  let scrolled = 0;
  const route = async () => {
    const [address, query] = [location.hash, new URLSearchParams(location.hash.slice(1))];
    const id = query.get("task");
    if (id !== null) {
      const task = overview.tasks.find((it) => it.id === id);
      const page = task && (await load(`data/tasks/${task.id}.js`).catch(() => null));
      if (location.hash !== address) return;
      scrolled = first.hidden ? scrolled : scrollY;
      second.replaceChildren(...(page ? taskPage(task, page, `#${overview.query}`) : [nothing(`This report has no task ${id}.`)]));
    } else {
      overview.show(query);
    }
    const hasMoved = first.hidden !== (id !== null);
    [first.hidden, second.hidden] = [id !== null, id === null];
    if (hasMoved) scrollTo(0, id === null ? scrolled : 0);
  };
  addEventListener("hashchange", route);
  await route();
}

start().catch((error) => document.getElementById("overview").replaceChildren(nothing(error.message)));
