// Keeps jest, mocha or vitest started. Node loads this first, and it takes over where the runner would run
// its tests. A runner that it does not recognise runs once and ends, as ever.

const fs = require("fs");
const Module = require("module");

const folder = process.env.SWEMILL_WORKER;
// Held here, since tests replace these.
const { exit, getActiveResourcesInfo } = process;
const { openSync, readFileSync, readSync, statSync, writeSync } = fs;
const wait = setTimeout;

const START_ANEW = 97;
const MOST_BYTES = 1 << 30;

/** Runners keep something of each run. Most of what they seem to keep is garbage. */
function isBloated() {
  if (process.memoryUsage.rss() < MOST_BYTES) return false;
  require("v8").setFlagsFromString("--expose-gc");
  require("vm").runInNewContext("gc")();
  return process.memoryUsage().heapUsed > MOST_BYTES * 0.6;
}

/** @param {string} path */
const timeOf = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs;
const written = () => JSON.parse(readFileSync("/swemill/written", "utf8")).map((it) => `/testbed/${it}`);

/** Closes what tests have left open, and says whether that has ended all their work. */
async function settle(handles, timers) {
  const streams = [process.stdin, process.stdout, process.stderr];
  for (const it of process._getActiveHandles()) {
    if (!handles.has(it) && !streams.includes(it)) (it.kill ?? it.destroy ?? it.close)?.call(it);
  }
  await new Promise((resolve) => wait(resolve, 2));
  return countTimers() <= timers + 1;
}

const countTimers = () => (getActiveResourcesInfo?.() ?? []).filter((it) => it === "Timeout").length;

/**
 * Never returns.
 * @param {(changed: string[]) => Promise<boolean>} run Says whether it could run once more.
 */
async function serveApart(run) {
  const [requests, answers] = ["requests", "answers"].map((it) => openSync(`${folder}/${it}`, "r+"));
  // The programs that tests start are no workers.
  delete process.env.SWEMILL_WORKER;
  const times = new Map(written().map((it) => [it, timeOf(it)]));
  for (;;) {
    readSync(requests, Buffer.alloc(1));
    const changed = written().filter((it) => !times.has(it) || times.get(it) !== timeOf(it));
    changed.forEach((it) => times.set(it, timeOf(it)));
    // The runner itself can load a file of the project, as a reporter or through a link.
    if (changed.some((it) => it in require.cache)) exit(START_ANEW);
    for (const it of Object.keys(require.cache)) if (it.startsWith("/swemill/")) delete require.cache[it];
    if (!(await run(changed)) || isBloated()) exit(0);
    writeSync(answers, "0\n");
  }
}

/** The same, for a runner whose tests run in this process. */
function serve(run) {
  const [handles, timers] = [new Set(process._getActiveHandles()), countTimers()];
  return serveApart(async (changed) => (await run(changed)) && settle(handles, timers));
}

const tools = { folder, serve, serveApart, startAnew: () => exit(START_ANEW), timeOf };
if (folder) require("/swemill/worker_vitest.cjs")(tools);
const hooks = folder && getActiveResourcesInfo ? ["jest", "mocha"] : [];
for (const name of hooks) {
  const [adapt, load] = [require(`/swemill/worker_${name}.cjs`)(tools), Module._load];
  Module._load = function (request, ...rest) {
    return adapt(request, load.call(this, request, ...rest));
  };
}
