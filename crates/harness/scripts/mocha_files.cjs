// Has mocha go on after a file of tests that does not load, and reports that file as broken.

// Held here, since tests replace these.
const { appendFileSync } = require("fs");
const { resolve } = require("path");
const { stringify } = JSON;

// Each of them can have to compile the same broken source again.
const MOST_BROKEN = 20;
// A mocha that stays started loads this module again.
const CHANGED = Symbol.for("swemill.mocha_files");

/**
 * Gives `mocha` one of its files after another, each with what to do if it does not load.
 * @param {{ files: string[], suite: { suites: object[], tests: object[] } }} mocha
 */
function* eachFile(mocha) {
  const { files, suite } = mocha;
  const count = () => suite.suites.length + suite.tests.length;
  let broken = 0;
  for (const file of files) {
    const before = count();
    mocha.files = [file];
    yield (error) => {
      // A file that ends inside a `describe` would lend its title to the tests of all later ones.
      if (count() > before || ++broken > MOST_BROKEN) throw error;
      const message = String(error?.stack ?? error);
      appendFileSync("/swemill/report", `\n${stringify({ name: resolve(file), status: "failed", message })}\n`);
    };
  }
  mocha.files = files;
}

/** @param {unknown} exported What any module exports. Only mocha's class is changed. */
module.exports = (exported) => {
  const isMocha = typeof exported === "function" && exported.name === "Mocha" && exported.prototype?.loadFiles;
  if (!isMocha || exported[CHANGED]) return;
  exported[CHANGED] = true;
  const { loadFiles, loadFilesAsync } = exported.prototype;
  exported.prototype.loadFiles = function (done) {
    for (const blame of eachFile(this)) {
      try {
        loadFiles.call(this);
      } catch (error) {
        blame(error);
      }
    }
    done?.();
  };
  if (!loadFilesAsync) return;
  exported.prototype.loadFilesAsync = async function (...options) {
    for (const blame of eachFile(this)) await loadFilesAsync.apply(this, options).catch(blame);
  };
};
