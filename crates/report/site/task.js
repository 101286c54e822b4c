// A task's page.
"use strict";

const MOST_TESTS = 5000;

function testList(ids) {
  const more = ids.length > MOST_TESTS && el("li.quiet", `and ${number(ids.length - MOST_TESTS)} more`);
  return el("ul.tests", ids.slice(0, MOST_TESTS).map((id) => el("li", id)), more);
}

function testsCard({ fail_to_pass: failing, listed, test_patch: hidden }) {
  const passing = async () => {
    const [all, own] = [Array.isArray(listed) ? listed : await load(listed), new Set(failing)];
    return testList(all.filter((id) => !own.has(id)));
  };
  return card(
    "Tests",
    `${number(failing.length)} must come to pass`,
    testList(failing),
    fold("Those that must still pass", passing),
    hidden ? fold("The hidden tests", () => diff(hidden)) : null,
  );
}

function evidenceCard(evidence) {
  const failure = ([id, { message, frames }]) =>
    el("div", el("h3.test", id), el("pre", message), frames.length > 0 && el("p.quiet", `at ${frames.map((it) => it.join(":")).join(" → ")}`));
  const failures = Object.entries(evidence).map(failure);
  return card("Evidence", "how they fail without the fix", failures.length ? failures : nothing("These tests do not load without the fix."));
}

function attemptFold({ id, model, agent, ending, steps, verdict, partial, detail, flags, patch, turns }) {
  const turn = ({ speaker, text, calls, results }) =>
    el(`div.turn.${speaker}`, el("small", speaker), prose(text), calls.map((it) => el("pre.call", it)), results.map((it) => el("pre", it)));
  const about = [model ?? agent, counted(steps, "step"), ending, partial !== null && `partial ${percent(partial)}`, id.slice(0, 8)];
  const kind = { resolved: "easy", error: "plain" }[verdict] ?? "hard";
  return fold([chip(verdict, kind), ...flags.map((it) => chip(it.kind, "medium")), " ", about.filter(Boolean).join(" · ")], () =>
    el(
      "div",
      detail ? el("pre", detail) : null,
      patch ? diff(patch) : null,
      turns ? turns.map(turn) : nothing("`swemill export --format atif` has its patch and its messages."),
    ),
  );
}

/** `task` is its row of the overview. */
function taskPage(task, page, back) {
  const scores = Object.entries(page.scores).map(([model, it]) => `${model}: ${it.resolved} of ${it.attempts}`);
  const facts = [
    chip(task.family), chip(task.strategy), chip(task.language), chip(`${task.level} ${task.score.toFixed(2)}`, task.level),
    chip(`${task.horizon} horizon`), chip(`confirmed: ${page.confirmed}`), ...task.labels.map((it) => chip(it, "medium")),
  ];
  return [
    el("a", { href: back }, "← All tasks"),
    el("h1", inline(task.title || task.id)),
    el("p.quiet", [task.id, `${task.path}:${page.line}`, task.entity].filter(Boolean).join(" · ")),
    el("p", facts),
    el(
      "div.halves",
      el("div", card("Statement", `source: ${page.source}`, prose(page.statement)), evidenceCard(page.evidence)),
      el("div", card("The fix", null, diff(page.patch)), testsCard(page)),
    ),
    card("Attempts", scores.join(", "), page.attempts.length ? page.attempts.map(attemptFold) : nothing(inline("None yet. `swemill rollout` makes some."))),
  ];
}
