// A mocha reporter that writes a line of JSON for each test to swemill's report channel.

// Held here, since tests replace these.
const { appendFileSync } = require("fs");
const { stringify } = JSON;

/** @param {{ on: Function }} runner */
module.exports = function (runner) {
  /** @param {string} status */
  const report = (status) => (test, error) => {
    const titles = [];
    for (let suite = test.parent; suite; suite = suite.parent) titles.unshift(suite.title);
    const message = error ? `${error.message}\n${String(error.stack).split(`${error.message}\n`).pop()}` : "";
    const result = { ancestorTitles: titles, title: test.title, status, duration: test.duration, failureMessages: [message] };
    // A hook that fails keeps the tests after it from running.
    const assertionResults = test.type === "hook" ? [] : [result];
    appendFileSync("/swemill/report", `\n${stringify({ name: test.file ?? "", status, message, assertionResults })}\n`);
  };
  runner.on("pass", report("passed"));
  runner.on("fail", report("failed"));
  runner.on("retry", report("failed"));
  runner.on("pending", report("skipped"));
};
