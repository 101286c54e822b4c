// A vitest reporter that writes a line of JSON before and after each file to swemill's report channel.
// It tells which files end, and how soon. Outcomes that count come from vitest's own report.

import { appendFileSync } from "node:fs";
import compared from "./compared.cjs";

const STATUS = { pass: "passed", fail: "failed" };

/** vitest has written out each value but a string. */
const written = (value) => (/^(\w+ )?[[{]\n|^(-?[\d.]+|true|false)$/.test(value) ? value : JSON.stringify(value));
const told = new WeakSet();

/** Its own report has the stacks of these same errors. */
const tell = (error, isOfFile) => {
  if (typeof error?.stack !== "string" || told.has(error)) return;
  told.add(error);
  // Of a file that does not load, that report has only the message.
  if (isOfFile) error.message += ["", ...(error.stack.match(/^ +at .*/gm) ?? [])].join("\n");
  error.stack += compared(error, written);
};

/** @param {string[]} ancestorTitles */
const tests = (suite, ancestorTitles) =>
  suite.tasks.flatMap((task) => {
    if (task.tasks) return tests(task, [...ancestorTitles, task.name]);
    const { state, duration } = task.result ?? {};
    return [{ ancestorTitles, title: task.name, status: STATUS[state] ?? "skipped", duration }];
  });

export default class {
  onInit(context) {
    this.context = context;
  }

  onTaskUpdate(updates) {
    for (const [id, result] of updates) {
      const task = this.context.state.idMap.get(id);
      const isFile = task?.filepath && result?.state;
      tell(result?.errors?.[0], isFile);
      const isRunning = ["run", "queued"].includes(result?.state);
      const fields = isRunning ? { status: "started" } : { assertionResults: isFile ? tests(task, []) : [] };
      // An empty line is a sign of life.
      appendFileSync("/swemill/report", isFile ? `\n${JSON.stringify({ name: task.filepath, ...fields })}\n` : "\n");
    }
  }
}
