// Node's `tap` starts a process for each file of tests. A file that is not selected gets one that reports no test.

const { ChildProcess } = require("node:child_process");
const { readFileSync } = require("node:fs");
const { relative } = require("node:path");

if (!("TAP_CHILD_ID" in process.env)) {
  const only = new Set(JSON.parse(readFileSync("/swemill/selection.json", "utf8")).only);
  const isSelected = (word) => ["/testbed", "."].some((folder) => only.has(relative(folder, word)));
  const { spawn } = ChildProcess.prototype;
  ChildProcess.prototype.spawn = function (options) {
    const isOfFile = options.envPairs?.some((it) => it.startsWith("TAP_CHILD_ID="));
    const isSpared = isOfFile && !options.args.some(isSelected);
    return spawn.call(this, isSpared ? { ...options, file: "echo", args: ["echo", "1..0 # SKIP"] } : options);
  };
}
