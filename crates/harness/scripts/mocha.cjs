// A mocha reporter that writes a line of JSON before and after each test to swemill's report channel.

// Held here, since tests replace these.
const { appendFileSync } = require("fs");
const { stringify } = JSON;

const { only, skip } = require("/swemill/selection.json");
const [wanted, skipped] = [only && new Set(only), new Set(skip)];

/** @returns {string[]} */
const titlesAround = (test) => (test.parent ? [...titlesAround(test.parent), test.parent.title] : []);

/** Takes out the tests that are not to run. */
const select = (suite) => {
  suite.tests = suite.tests.filter((test) => {
    const file = (test.file ?? "").replace("/testbed/", "");
    const id = [file, ...titlesAround(test), test.title].filter(Boolean).join("::");
    return (!wanted || wanted.has(file)) && !skipped.has(id);
  });
  suite.suites.forEach(select);
};

/** @param {{ on: Function, suite: object }} runner */
module.exports = function (runner) {
  /** @param {string} status */
  const report = (status) => (test, error) => {
    const message = error ? `${error.message}\n${String(error.stack).split(`${error.message}\n`).pop()}` : "";
    const { title, duration } = test;
    const result = { ancestorTitles: titlesAround(test), title, status, duration, failureMessages: [message] };
    // A hook that fails keeps the tests after it from running.
    const assertionResults = test.type === "hook" ? [] : [result];
    appendFileSync("/swemill/report", `\n${stringify({ name: test.file ?? "", status, message, assertionResults })}\n`);
  };
  select(runner.suite);
  runner.on("test", report("started"));
  runner.on("pass", report("passed"));
  runner.on("fail", report("failed"));
  runner.on("retry", report("failed"));
  runner.on("pending", report("skipped"));
  runner.on("end", () => appendFileSync("/swemill/report", '\n{"status": "ended"}\n'));
};
