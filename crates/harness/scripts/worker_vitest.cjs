// Hands the worker's tools to our reporter for vitest, which Vite loads apart from Node's own modules.

module.exports = ({ folder, serveApart, startAnew }) => {
  // vitest keeps compiled files in the temporary folder that it finds at its start, and /tmp is emptied.
  const { TMPDIR } = process.env;
  const isVitest = /vitest/.test(process.argv[1]);
  if (isVitest) process.env.TMPDIR = folder;

  const takeOver = () => {
    if (TMPDIR && TMPDIR !== folder) process.env.TMPDIR = TMPDIR;
    else delete process.env.TMPDIR;
    // A vitest that another program has loaded runs only once.
    return { startAnew, serve: (run) => serveApart(async (changed) => (await run(changed)) && isVitest) };
  };
  // It is not enumerable, since tests look for new globals.
  Object.defineProperty(globalThis, "swemillWorker", { value: takeOver, configurable: true });
};
