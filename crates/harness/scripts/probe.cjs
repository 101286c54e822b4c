// The end of each file that has probes. It is hoisted, and needs neither `require` nor `import`.

/** @param {number} number */
function __swemill(number) {
  const seen = __swemill.seen || (__swemill.seen = {});
  if (seen[number]) return;
  seen[number] = true;
  globalThis.process.getBuiltinModule("fs").appendFileSync("/tmp/.reached", `${number}\n`);
}
