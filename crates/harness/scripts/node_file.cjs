// Node's runner loads this in the process of each file of tests.

// The file reports through its output, and an exit would drop what has yet to be written.
process.stdout._handle?.setBlocking?.(true);

// A program that a test starts can load this too. It inherits the variable, and is no file of tests.
if (process.env.NODE_TEST_CONTEXT && !process.env.SWEMILL_TEST_FILE) {
  process.env.SWEMILL_TEST_FILE = "1";
  const { only } = JSON.parse(require("fs").readFileSync("/swemill/selection.json", "utf8"));
  if (only && !only.includes(require("path").relative("/testbed", process.argv[1]))) process.exit(0);
}
