// Node's runner loads this in the process of each file of tests.

// The file reports through its output, and an exit would drop what has yet to be written.
process.stdout._handle?.setBlocking?.(true);
