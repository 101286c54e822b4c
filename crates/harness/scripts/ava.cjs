// Loaded before AVA, whose own reporters name a test by which other files run with it. This listens to
// what its workers say, and writes a line of JSON for each test to swemill's report channel.

const { ChildProcess } = require("child_process");
const { appendFileSync, readFileSync } = require("fs");
const { relative } = require("path");
const threads = require("worker_threads");

const FAULTS = ["hook-failed", "uncaught-exception", "unhandled-rejection", "internal-error"];

/** @param {object} file */
const write = (file) => appendFileSync("/swemill/report", `\n${JSON.stringify(file)}\n`);

/** @param {any} error As AVA has taken it apart. */
const told = (error = {}) => {
  const details = (error.formattedDetails ?? error.values ?? []).map((it) => `${it.label}\n${it.formatted}`);
  const start = details.length ? error.message : (error.summary ?? error.formatted ?? error.formattedError);
  return [start, ...details, error.stack].filter(Boolean).join("\n");
};

/**
 * @param {string} name The file of tests.
 * @param {any} worker The thread or process that runs it.
 */
const follow = (name, worker) => {
  const { only } = JSON.parse(readFileSync("/swemill/selection.json", "utf8"));
  if (only && !only.includes(relative("/testbed", name))) return void (worker.terminate ?? worker.kill).call(worker);
  worker.on("message", (message) => {
    const { type, title, duration, err, knownFailing, skip, todo } = message?.ava ?? {};
    const add = (status) => write({ name, assertionResults: [{ title, status, duration, failureMessages: err ? [told(err)] : [] }] });
    if (type === "test-passed") add(knownFailing ? "skipped" : "passed");
    else if (type === "test-failed") add("failed");
    else if (type === "selected-test" && (skip || todo)) add("skipped");
    else if (FAULTS.includes(type)) write({ name, status: "failed", message: told(err) });
  });
};

// A test can start another AVA, whose results are not the suite's.
if (threads.isMainThread && !process.env.SWEMILL_IN_AVA && /\bava\b/.test(process.argv[1])) {
  process.env.SWEMILL_IN_AVA = "1";
  threads.Worker = class extends threads.Worker {
    constructor(script, options) {
      super(script, options);
      const file = options?.workerData?.options?.file;
      if (file) follow(file, this);
    }
  };
  require("module").syncBuiltinESMExports();

  const { spawn } = ChildProcess.prototype;
  ChildProcess.prototype.spawn = function (options) {
    const outcome = spawn.call(this, options);
    const { send } = this;
    if (!send) return outcome;
    this.send = (message, ...rest) => {
      const wasSent = send.call(this, message, ...rest);
      if (message?.ava?.type === "options") follow(message.ava.options.file, this);
      return wasSent;
    };
    return outcome;
  };
}
