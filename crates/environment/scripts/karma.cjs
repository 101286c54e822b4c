// The settings that --project names, with a headless Firefox and a report in JUnit's XML. A file of tests
// at the end of the command is run without the others that its pattern has.
const fs = require("fs");
const path = require("path");

function Firefox(baseBrowserDecorator) {
  baseBrowserDecorator(this);
  this.name = "Firefox";
  const variables = ["-u", "LD_PRELOAD", "LD_LIBRARY_PATH=/opt/swemill/toolchain/lib", "MOZ_DISABLE_CONTENT_SANDBOX=1"];
  const options = ["--headless", "--no-remote", "--profile"];
  this._start = (url) => this._execCommand("env", [...variables, "firefox", ...options, fs.mkdtempSync("/tmp/firefox"), url]);
}

function Report() {
  const escaped = (text) => String(text).replace(/[<>&"]/g, (it) => `&#${it.charCodeAt(0)};`).replace(/[\0-\b\v-\x1f]/g, "");
  const cases = [];
  this.onSpecComplete = (_, { suite, description, skipped, success, log, time }) => {
    const failure = `<failure>${escaped(log.join("\n"))}</failure>`;
    const names = `classname="${escaped(suite.join(" "))}" name="${escaped(description)}"`;
    cases.push(`<testcase ${names} time="${time / 1000}">${skipped ? "<skipped/>" : success ? "" : failure}</testcase>`);
  };
  // An error outside any test, as in a file that does not load, spoils the run.
  let isSpoilt = false;
  this.onBrowserError = () => (isSpoilt = true);
  this.onRunComplete = () => {
    if (isSpoilt) return;
    fs.mkdirSync("/tmp/reports", { recursive: true });
    fs.writeFileSync("/tmp/reports/karma.xml", `<testsuite>${cases.join("\n")}</testsuite>`);
  };
}

/** The entries of karma's `files`, with one file in place of each pattern that has it. */
function narrowed(files, base) {
  const last = process.argv[process.argv.length - 1];
  if (last.startsWith("-")) return files;
  const own = path.resolve(last);
  const library = require(require.resolve("minimatch", { paths: [path.dirname(require.main.filename)] }));
  const matches = library.minimatch ?? library;
  return files.map((entry) => {
    const pattern = path.resolve(base, entry.pattern ?? entry);
    // An empty choice in braces can leave two slashes.
    const hasIt = matches.braceExpand(pattern).some((it) => matches(own, path.normalize(it)));
    return hasIt ? { ...(entry.pattern ? entry : {}), pattern: own } : entry;
  });
}

module.exports = (config) => {
  const file = require.resolve(path.resolve(config.project));
  const finish = () => {
    const basePath = path.resolve(path.dirname(file), config.basePath);
    config.set({
      basePath,
      files: narrowed(config.files, basePath),
      plugins: [...config.plugins, { "launcher:Firefox": ["type", Firefox], "reporter:xml": ["type", Report] }],
      browsers: ["Firefox"],
      customLaunchers: null,
      reporters: ["dots", "xml"],
      singleRun: true,
      autoWatch: false,
      colors: false,
    });
  };
  const own = require(file);
  const result = (own.default ?? own)(config);
  return result?.then ? result.then(finish) : finish();
};
