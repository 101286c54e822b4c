// A vitest reporter that writes a line of JSON before and after each file to swemill's report channel.
// It tells which files end, and how soon. Outcomes that count come from vitest's own report.

import { appendFileSync } from "node:fs";

const STATUS = { pass: "passed", fail: "failed" };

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
      const isRunning = ["run", "queued"].includes(result?.state);
      const fields = isRunning ? { status: "started" } : { assertionResults: isFile ? tests(task, []) : [] };
      // An empty line is a sign of life.
      appendFileSync("/swemill/report", isFile ? `\n${JSON.stringify({ name: task.filepath, ...fields })}\n` : "\n");
    }
  }
}
