// Loads our reporter past the project's compiler. Babel 6 would be given it, and cannot read it.

const { readFileSync } = require("fs");
const loaders = require("module")._extensions;

const theirs = loaders[".cjs"];
loaders[".cjs"] = (loaded, path) => loaded._compile(readFileSync(path, "utf8"), path);
try {
  module.exports = require("./mocha.cjs");
} finally {
  if (theirs) loaders[".cjs"] = theirs;
  else delete loaders[".cjs"];
}
