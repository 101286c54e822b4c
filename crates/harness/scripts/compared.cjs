// Writes out the two values that a failed check has compared, since a runner's message cuts long ones short.

// Held here, since tests replace these.
const { stringify } = JSON;
const { keys } = Object;

const MOST_PARTS = 400;
const LONGEST = 4000;

const isObject = (value) => typeof value === "object" && value !== null;

/** The plain values in `value`, in the order of those in `like`. */
const flat = (value, like) => {
  const parts = [];
  let left = MOST_PARTS;
  const add = (value, like) => {
    if (--left < 0 || value?.length > LONGEST) throw new RangeError();
    if (!isObject(value)) return parts.push(typeof value === "string" ? stringify(value) : String(value));
    for (const key of keys(isObject(like) && !Array.isArray(value) ? like : value)) add(value[key], like?.[key]);
  };
  add(value, like);
  return parts.join(", ");
};

/**
 * A line for the end of a failure's message, or nothing.
 * @param {{ actual?: unknown, expected?: unknown } | undefined} error
 * @returns {string}
 */
module.exports = (error, write = flat) => {
  try {
    const { actual, expected } = error ?? {};
    if (actual === undefined || expected === undefined) return "";
    const both = [write(actual, expected), write(expected, expected)];
    return both.some((it) => it.length > LONGEST) ? "" : `\nswemill-compared:${stringify(both)}`;
  } catch {
    return "";
  }
};
