// Has mocha run again for each request, with the project's modules loaded anew. Node cannot forget
// a module that was imported, so a project that has one gets a new process for each run.

const { readFileSync } = require("fs");
const { registerHooks } = require("module");
const { isModuleNamespaceObject } = require("util").types;

/** @param {string} path */
const isOwn = (path) => /^(file:\/\/)?\/testbed\//.test(path) && !path.includes("/node_modules/");
const loaded = () => Object.keys(require.cache).filter(isOwn);

module.exports = ({ serve, startAnew, timeOf }) => {
  const repeat = (first, Mocha) => {
    let hasImported = false;
    registerHooks({
      resolve(specifier, context, next) {
        const found = next(specifier, context);
        hasImported ||= [...context.conditions].includes("import") && isOwn(found.url);
        return found;
      },
    });
    // What `--require` has loaded stays.
    const staying = new Set(loaded());
    const known = new Set(first.files);
    let isFirst = true;
    return serve(async (changed) => {
      const others = new Set(readFileSync("/swemill/others", "utf8").split("\0").map((it) => `/testbed/${it.slice(2)}`));
      const wanted = require("/swemill/selection.json").only.map((it) => `/testbed/${it}`);
      const isOutdated = changed.some((it) => staying.has(it)) || wanted.some((it) => timeOf(it) && !known.has(it));
      if (isOutdated && !isFirst) startAnew();
      isFirst = false;
      const mocha = new Mocha(first.options);
      mocha.files = first.files.filter((it) => !others.has(it) && timeOf(it));
      mocha.loadFiles();
      mocha.files = [];
      await new Promise((resolve) => mocha.run(resolve));
      mocha.dispose?.();
      for (const path of loaded()) {
        hasImported ||= isModuleNamespaceObject(require.cache[path].exports);
        if (!staying.has(path)) delete require.cache[path];
      }
      return !hasImported;
    });
  };

  /** Whether `require` loads these files as mocha itself would. */
  const areRequired = (files) =>
    files.every((file) => {
      if (/\.m[jt]s$/.test(file) || /^\s*(import|export)\b/m.test(readFileSync(file, "utf8"))) {
        // Only a compiler that hooks into `require` makes CommonJS of it.
        return !/\.m[jt]s$/.test(file) && /ts-node|@babel\/register|babel-register/.test(Object.keys(require.cache).join());
      }
      return true;
    });

  const watched = new WeakSet();
  return (_, exported) => {
    const isMocha = typeof exported === "function" && exported.name === "Mocha" && exported.prototype?.loadFilesAsync;
    if (isMocha && registerHooks && !watched.has(exported) && timeOf("/swemill/mocha_files.cjs")) {
      watched.add(exported);
      require("/swemill/mocha_files.cjs")(exported);
      const usual = exported.prototype.loadFilesAsync;
      exported.prototype.loadFilesAsync = function (...options) {
        const hasLoader = /--(experimental-)?loader|--import/.test(`${process.execArgv} ${process.env.NODE_OPTIONS}`);
        if (process.env.SWEMILL_WORKER && !hasLoader && areRequired(this.files)) return repeat(this, exported);
        return usual.apply(this, options);
      };
    }
    return exported;
  };
};
