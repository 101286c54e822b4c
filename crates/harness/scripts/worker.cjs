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
 * @param {boolean} runsTests Whether they run in this process.
 */
async function serve(run, runsTests = true) {
  const [requests, answers] = ["requests", "answers"].map((it) => openSync(`${folder}/${it}`, "r+"));
  // The programs that tests start are no workers.
  delete process.env.SWEMILL_WORKER;
  const times = new Map(written().map((it) => [it, timeOf(it)]));
  const [handles, timers] = [new Set(process._getActiveHandles()), countTimers()];
  for (;;) {
    readSync(requests, Buffer.alloc(1));
    const changed = written().filter((it) => !times.has(it) || times.get(it) !== timeOf(it));
    changed.forEach((it) => times.set(it, timeOf(it)));
    for (const it of Object.keys(require.cache)) if (it.startsWith("/swemill/")) delete require.cache[it];
    const goesOn = (await run(changed)) && (!runsTests || (await settle(handles, timers)));
    if (!goesOn || isBloated()) exit(0);
    writeSync(answers, "0\n");
  }
}

const tools = { serve, startAnew: () => exit(START_ANEW), timeOf };
// vitest keeps compiled files in the temporary folder that it finds at its start, and /tmp is emptied.
const { TMPDIR } = process.env;
const isVitest = Boolean(folder) && /vitest/.test(process.argv[1]);
if (isVitest) process.env.TMPDIR = folder;
/** For our reporter. A vitest that another program has loaded runs only once. */
const forVitest = () => {
  if (TMPDIR && TMPDIR !== folder) process.env.TMPDIR = TMPDIR;
  else delete process.env.TMPDIR;
  return { ...tools, serve: (run) => serve(async (changed) => (await run(changed)) && isVitest, false) };
};
// It is not enumerable, since tests look for new globals.
if (folder) Object.defineProperty(globalThis, "swemillWorker", { value: forVitest, configurable: true });
const hooks = folder && getActiveResourcesInfo ? ["jest", "mocha"] : [];
for (const name of hooks) {
  const [adapt, load] = [require(`/swemill/worker_${name}.cjs`)(tools), Module._load];
  Module._load = function (request, ...rest) {
    return adapt(request, load.call(this, request, ...rest));
  };
}
