// A jest reporter that writes a line of JSON before and after each file to swemill's report channel.

const { appendFileSync } = require("fs");

/** @param {object} file */
const write = (file) => appendFileSync("/swemill/report", `\n${JSON.stringify(file)}\n`);

module.exports = class {
  onTestStart({ path }) {
    write({ name: path, status: "started" });
  }

  onTestResult({ path }, { testResults, testExecError, numFailingTests, failureMessage }) {
    const assertionResults = testResults.map(({ ancestorTitles, title, status, duration, failureMessages }) => {
      return { ancestorTitles, title, status, duration, failureMessages };
    });
    const status = testExecError || numFailingTests ? "failed" : "passed";
    write({ name: path, status, message: failureMessage ?? "", assertionResults });
  }
};
