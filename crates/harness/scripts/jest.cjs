// A jest reporter that writes a line of JSON before and after each file to swemill's report channel.

const { appendFileSync } = require("fs");
const compared = require("./compared.cjs");

/** @param {object} file */
const write = (file) => appendFileSync("/swemill/report", `\n${JSON.stringify(file)}\n`);

module.exports = class {
  onTestStart({ path }) {
    write({ name: path, status: "started" });
  }

  onTestResult({ path }, { testResults, testExecError, numFailingTests, failureMessage }) {
    // jest's own report is made of these same objects.
    for (const { failureDetails, failureMessages } of testResults) {
      const error = failureDetails?.[0];
      if (failureMessages?.length) failureMessages[0] += compared(error?.matcherResult ?? error);
    }
    const assertionResults = testResults.map(({ ancestorTitles, title, status, duration, failureMessages }) => {
      return { ancestorTitles, title, status, duration, failureMessages };
    });
    const status = testExecError || numFailingTests ? "failed" : "passed";
    write({ name: path, status, message: failureMessage ?? "", assertionResults });
  }
};
