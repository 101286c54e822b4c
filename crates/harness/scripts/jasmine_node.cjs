// Writes a line of JSON for each of jasmine-node's tests to swemill's report channel.
// It takes no reporter by name. It evaluates its own copy of Jasmine 1, which is where one is added.

// Held here, since tests replace these.
const { appendFileSync } = require("fs");
const vm = require("vm");
const { stringify } = JSON;
const { runInThisContext } = vm;

/** @param {object} file */
const write = (file) => appendFileSync("/swemill/report", `\n${stringify(file)}\n`);
/** @returns {string[]} */
const titles = (suite) => (suite ? [...titles(suite.parentSuite), suite.description] : []);

let hasEnded = false;
let message = "the process ended before the last test";

const reporter = {
  reportSpecResults(spec) {
    const results = spec.results();
    const failures = results.getItems().filter((it) => it.passed && !it.passed());
    const status = results.skipped ? "pending" : results.passed() ? "passed" : "failed";
    const failureMessages = failures.map((it) => `${it.message}\n${it.trace?.stack ?? ""}`);
    const result = { ancestorTitles: titles(spec.suite), title: spec.description, status, failureMessages };
    write({ status, assertionResults: [result] });
  },
  reportRunnerResults() {
    hasEnded = true;
  },
};

vm.runInThisContext = function (...given) {
  const value = runInThisContext.apply(this, given);
  if (value?.getEnv && value.Spec) {
    vm.runInThisContext = runInThisContext;
    value.getEnv().addReporter(reporter);
    // jasmine-node exits before Node has printed an error that nothing catches.
    process.on("uncaughtExceptionMonitor", (error) => (message = `${error?.stack ?? error}`));
    process.on("exit", () => hasEnded || write({ name: "jasmine-node", status: "failed", message }));
  }
  return value;
};
