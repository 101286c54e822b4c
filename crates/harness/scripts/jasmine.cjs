// A jasmine reporter that writes a line of JSON for each test to swemill's report channel.

// Held here, since tests replace these.
const { appendFileSync } = require("fs");
const { stringify } = JSON;
const compared = require("./compared.cjs");

/** @param {object} file */
const write = (file) => appendFileSync("/swemill/report", `\n${stringify(file)}\n`);
/** @param {{ failedExpectations?: { message: string, stack?: string }[] }} result */
const messages = (result) => (result.failedExpectations ?? []).map((it) => `${it.message}\n${it.stack ?? ""}${compared(it)}`);

module.exports = class {
  /** @type {string[]} */
  titles = [];

  suiteStarted(suite) {
    this.titles.push(suite.description);
  }

  suiteDone(suite) {
    this.titles.pop();
    this.jasmineDone(suite);
  }

  specDone(spec) {
    const { description: title, status, duration } = spec;
    const result = { ancestorTitles: this.titles, title, status, duration, failureMessages: messages(spec) };
    write({ name: spec.filename ?? "", status, assertionResults: [result] });
  }

  // What a hook throws belongs to no test.
  jasmineDone(result) {
    const message = messages(result).join("\n");
    if (message) write({ name: result.fullName ?? "jasmine", status: "failed", message });
  }
};
