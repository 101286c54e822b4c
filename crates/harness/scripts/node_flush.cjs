// A file of tests reports through its output, and an exit would drop what has yet to be written.
process.stdout._handle?.setBlocking?.(true);
