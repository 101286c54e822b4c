// A lab reporter that writes a line of JSON for each test to swemill's report channel.

// Held here, since tests replace these.
const { appendFileSync } = require("fs");
const { stringify } = JSON;
const compared = require("./compared.cjs");

module.exports = class {
  start() {}

  /** @param {{ path: string[], relativeTitle: string, err?: Error, skipped?: boolean, todo?: boolean, duration?: number }} test */
  test({ path, relativeTitle: title, err, skipped, todo, duration }) {
    const status = err ? "failed" : skipped || todo ? "skipped" : "passed";
    const failureMessages = err ? [String(err.stack ?? err) + compared(err)] : [];
    const result = { ancestorTitles: path, title, status, duration, failureMessages };
    appendFileSync("/swemill/report", `\n${stringify({ status, assertionResults: [result] })}\n`);
  }

  end() {}
};
