// A mocha reporter that writes a line of JSON before and after each test to swemill's report channel.

// Held here, since tests replace these.
const { appendFileSync, readFileSync } = require("fs");
const { parse, stringify } = JSON;
const { bigint: clock } = process.hrtime;
const compared = require("./compared.cjs");
const goOnAfterBrokenFiles = require("./mocha_files.cjs");

// mocha loads its reporter before any file of tests.
for (const [path, loaded] of Object.entries(require.cache)) if (/mocha\.c?js$/.test(path)) goOnAfterBrokenFiles(loaded.exports);

/** @returns {string[]} */
const titlesAround = (test) => (test.parent ? [...titlesAround(test.parent), test.parent.title] : []);

/** Takes out the tests that are not to run. */
const select = (suite, wanted, skipped) => {
  // Early versions have no option that turns this off.
  suite.bail(false);
  suite.tests = suite.tests.filter((test) => {
    const file = (test.file ?? "").replace("/testbed/", "");
    const id = [file, ...titlesAround(test), test.title].filter(Boolean).join("::");
    return (!wanted || wanted.has(file)) && !skipped.has(id);
  });
  suite.suites.forEach((it) => select(it, wanted, skipped));
};

/**
 * Returns what gives a test's share of the time of hooks, in milliseconds. mocha counts none of it.
 * @param {{ on: Function }} runner
 */
const timeHooks = (runner) => {
  const shares = new Map();
  let [started, pending] = [0n, 0];
  runner.on("hook", () => (started = clock()));
  runner.on("hook end", ({ title, parent }) => {
    const time = Number(clock() - started) / 1e6;
    if (/^"\w+ each"/.test(title)) pending += time;
    else if (parent && !parent.root) shares.set(parent, (shares.get(parent) ?? 0) + time / Math.max(parent.total(), 1));
  });
  const shareOf = (suite) => (suite ? (shares.get(suite) ?? 0) + shareOf(suite.parent) : 0);
  return (test) => {
    const time = pending + shareOf(test.parent);
    pending = 0;
    return time;
  };
};

/** @param {{ on: Function, suite: object }} runner */
module.exports = function (runner) {
  const inHooks = timeHooks(runner);
  /** @param {string} status */
  const report = (status) => (test, error) => {
    const message = error ? `${error.message}\n${String(error.stack).split(`${error.message}\n`).pop()}` : "";
    const { title } = test;
    const duration = status === "started" ? 0 : (test.duration ?? 0) + inHooks(test);
    const result = { ancestorTitles: titlesAround(test), title, status, duration, failureMessages: [message + compared(error)] };
    // A hook that fails keeps the tests after it from running.
    const assertionResults = test.type === "hook" ? [] : [result];
    appendFileSync("/swemill/report", `\n${stringify({ name: test.file ?? "", status, message, assertionResults })}\n`);
  };
  // A mocha that stays started keeps this module, and has another selection for each run.
  const { only, skip } = parse(readFileSync("/swemill/selection.json", "utf8"));
  select(runner.suite, only && new Set(only), new Set(skip));
  runner.on("test", report("started"));
  runner.on("pass", report("passed"));
  runner.on("fail", report("failed"));
  runner.on("retry", report("failed"));
  runner.on("pending", report("skipped"));
  runner.on("end", () => appendFileSync("/swemill/report", '\n{"status": "ended"}\n'));
};
