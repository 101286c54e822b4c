// Has jest run again for each request. It loads the project anew for each file of tests in any case.

const { existsSync, readFileSync } = require("fs");

module.exports = ({ serve }) => {
  /** For each project, what shows a file to ts-jest's type checker, which reads none again by itself. */
  const checkers = new Map();
  const watched = new WeakSet();
  /** jest keeps a compiled file for as long as it is unchanged, whatever has become of the types that it uses. */
  const memories = new Set();

  const remembering = (create) => async (...options) => {
    const transformer = await create(...options);
    if (transformer._cache?.transformedFiles) memories.add(transformer._cache.transformedFiles);
    return transformer;
  };

  const watch = (transformer) => {
    const { getCacheKey } = transformer;
    watched.add(transformer);
    transformer.getCacheKey = function (text, path, first, ...rest) {
      // ts-jest would put texts that it remembers into jest's cache of files, and jest would run those.
      const options = first?.cacheFS ? { ...first, cacheFS: new Map() } : first;
      const show = (other) => this.process(readFileSync(other, "utf8"), other, options, ...rest);
      checkers.set(options?.configString, show);
      return getCacheKey.call(this, text, path, options, ...rest);
    };
  };

  const repeating = (core) => (options, projects) =>
    serve(async (changed) => {
      for (const path of changed.filter((it) => /\.[cm]?tsx?$/.test(it) && existsSync(it))) {
        // The first time, a checker keeps the text that it has read for another file's sake.
        for (const show of [...checkers.values(), ...checkers.values()]) {
          try {
            show(path);
          } catch {
            // jest reports the file's errors when a test loads it.
          }
        }
      }
      if (checkers.size > 0) memories.forEach((it) => it.clear());
      await core.runCLI({ ...options }, projects);
      // Before version 27, ts-jest takes other arguments.
      if (checkers.has(undefined)) return false;
      if (checkers.size > 0) return memories.size > 0;
      return !Object.keys(require.cache).some((it) => /\/ts-jest\/dist\/.*transformer/.test(it));
    });

  /** @param {string} request What was required, to get `exported`. */
  return (request, exported) => {
    const transformer = request.endsWith("ts-jest-transformer") && exported.TsJestTransformer?.prototype;
    if (transformer && !watched.has(transformer)) watch(transformer);
    if (request === "@jest/transform" && exported.createScriptTransformer) {
      return { ...exported, createScriptTransformer: remembering(exported.createScriptTransformer) };
    }
    const isFirst = request === "@jest/core" && process.env.SWEMILL_WORKER;
    return isFirst ? { ...exported, runCLI: repeating(exported) } : exported;
  };
};
