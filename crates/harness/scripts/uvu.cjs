// Writes a line of JSON for each of uvu's tests to swemill's report channel.
// uvu has no reporters. It binds its function `runner` to each suite, which is where the tests are seen.

// Held here, since tests replace these.
const { appendFileSync } = require("fs");
const { stringify } = JSON;
const { bind } = Function.prototype;

/** @param {string} suite */
const reporting = (suite) => (test) => {
  const { name: title, handler } = test;
  const write = (status, failureMessages) => {
    const result = { ancestorTitles: [suite], title, status, failureMessages };
    appendFileSync("/swemill/report", `\n${stringify({ status, assertionResults: [result] })}\n`);
  };
  test.handler = async (state) => {
    try {
      await handler(state);
    } catch (error) {
      write("failed", [`${error?.message}\n${error?.details ?? ""}\n${error?.stack}`]);
      throw error;
    }
    write("passed", []);
  };
};

Function.prototype.bind = function (...given) {
  const [, context, suite] = given;
  if (this.name === "runner" && Array.isArray(context?.tests) && Array.isArray(context.bEach)) {
    [...context.tests, ...context.only].forEach(reporting(suite ?? ""));
  }
  return bind.apply(this, given);
};
