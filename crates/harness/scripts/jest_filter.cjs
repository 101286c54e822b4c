// Tells jest which files to run.

const { only, skip } = require("/swemill/selection.json");

const absolute = (names) => new Set(names.map((name) => `/testbed/${name.split("::")[0]}`));

/** @param {string[]} paths */
module.exports = (paths) => {
  const [wanted, skipped] = [only ? absolute(only) : new Set(paths), absolute(skip)];
  const kept = paths.filter((path) => wanted.has(path) && !skipped.has(path));
  // jest takes objects up to version 29, and paths from then on.
  return { filtered: [...kept, ...kept.map((test) => ({ test }))] };
};
