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

function evidenceCard({ evidence, cut, log }) {
  const shown = ([id, { message, frames }]) =>
    el(
      "div",
      el("h3.test", id),
      el("pre", message),
      cut.includes(id) && nothing("This message was cut at 4,000 characters."),
      frames.length > 0 && el("p.quiet", `at ${frames.map((it) => it.join(":")).join(" → ")}`),
    );
  const failures = Object.entries(evidence).map(shown);
  const whole = log && fold("The whole log of that run", () => el("pre", log));
  return card("Evidence", "how they fail without the fix", failures.length ? failures : nothing("These tests do not load without the fix."), whole);
}

function examplesCard(examples) {
  const shown = ({ code, command, output }) => el("div", code && fold("The script", () => codeBlock(code)), el("pre.call", command), el("pre", output));
  return examples.length > 0 && card("Example", "what it printed without the fix", examples.map(shown));
}

function checksCard({ checks, held_out: heldOut, unshown_cases: unshown, near_misses: { tried, rejected } }) {
  const shown = ({ test, purpose, decoys, code }) => fold([chip(purpose.replace("_", " ")), `${test} · ${counted(decoys, "decoy")}`], () => codeBlock(code));
  return card(
    "Held-out checks",
    number(heldOut),
    el("p", tried ? `Grading rejects ${rejected} of ${tried} near misses of the fix (${percent(rejected / tried)}).` : "The fix has no near miss that builds."),
    unshown > 0 && el("p", `The hidden tests have ${counted(unshown, "failing case")} that the statement does not show.`),
    checks.map(shown),
  );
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
function taskPage(task, page, review) {
  const scores = Object.entries(page.scores).map(([model, it]) => `${model}: ${it.resolved} of ${it.attempts}`);
  const facts = [
    chip(task.family), chip(task.strategy), chip(task.language), task.attempts > 0 && chip(`${task.level} ${task.score.toFixed(2)}`, task.level),
    chip(`${task.horizon} horizon`), chip(`confirmed: ${page.confirmed}`),
  ];
  return [
    el("h1", inline(task.title || task.id)),
    el("p.quiet", [task.id, `${task.path}:${page.line}`, task.entity].filter(Boolean).join(" · ")),
    el("p", facts),
    review,
    el(
      "div.halves",
      el("div", card("Statement", `source: ${page.source}`, prose(page.statement)), examplesCard(page.examples), evidenceCard(page)),
      el("div", card("The fix", null, diff(page.patch)), testsCard(page), checksCard(page)),
    ),
    card("Attempts", scores.join(", "), page.attempts.length ? page.attempts.map(attemptFold) : nothing(inline("None yet. `swemill rollout` makes some."))),
  ];
}
