// A node:test reporter that writes a line of JSON for each test to swemill's report channel.

import { ChildProcess } from "node:child_process";
import { appendFileSync, readFileSync } from "node:fs";
import { relative } from "node:path";
import compared from "./compared.cjs";

// This runs in the process that starts one Node for each file. A file that is not selected gets none.
const { only } = JSON.parse(readFileSync("/swemill/selection.json", "utf8"));
const { spawn } = ChildProcess.prototype;
ChildProcess.prototype.spawn = function (options) {
  const isOfFile = options.envPairs?.some((it) => it.startsWith("NODE_TEST_CONTEXT="));
  const isSpared = only && isOfFile && !only.includes(relative("/testbed", options.args.at(-1)));
  return spawn.call(this, isSpared ? { ...options, file: "true" } : options);
};

/** @param {AsyncIterable<{ type: string, data: any }>} events */
export default async function* (events) {
  const titles = [];
  for await (const { type, data } of events) {
    if (type === "test:stderr" || type === "test:stdout") yield data.message;
    if (type === "test:start") titles.splice(data.nesting, Infinity, data.name);
    if ((type !== "test:pass" && type !== "test:fail") || data.details.type === "suite") continue;

    const status = data.skip || data.todo ? "skipped" : type === "test:pass" ? "passed" : "failed";
    const error = data.details.error?.cause ?? data.details.error;
    const message = String(error?.stack ?? error ?? "");
    const result = { ancestorTitles: titles.slice(0, data.nesting), title: data.name, status, duration: data.details.duration_ms, failureMessages: [message + compared(error)] };
    // A file is reported as a test only if it holds none, or does not load.
    const assertionResults = data.nesting === 0 && data.file?.endsWith(data.name) ? [] : [result];
    appendFileSync("/swemill/report", `\n${JSON.stringify({ name: data.file ?? "", status, message, assertionResults })}\n`);
  }
}
