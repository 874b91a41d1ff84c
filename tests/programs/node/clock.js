// Lets a program time its own functions. It is its thread's CPU time that counts, which Node gives
// only through /proc.
const fs = require("node:fs");

const seconds = Number(process.argv[2]);
const totals = {};

function cpuSeconds() {
  // Reading a clock of the process brings the thread's figure up to date.
  process.cpuUsage();
  return parseInt(fs.readFileSync("/proc/thread-self/schedstat", "latin1"), 10) / 1e9;
}

function timed(work) {
  const before = cpuSeconds();
  work();
  totals[work.name] = (totals[work.name] ?? 0) + cpuSeconds() - before;
}

function repeat(work, limit = seconds) {
  for (const deadline = cpuSeconds() + limit; cpuSeconds() < deadline;) work();
}

function count(limit) {
  let sum = 0;
  for (let number = 0; number < limit; number++) sum = (sum * 31 + number) | 0;
  return sum;
}

// Says "ready", and waits for a line or for the end of its input.
function awaitRequest() {
  fs.writeSync(1, "ready\n");
  fs.readSync(0, Buffer.alloc(1));
}

module.exports = { awaitRequest, count, repeat, seconds, timed, totals };
