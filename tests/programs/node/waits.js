// An event loop that is idle, and then blocked in three ways.
const childProcess = require("node:child_process");
const fs = require("node:fs");
const { seconds } = require("./clock");

function spawns() {
  childProcess.execFileSync("sleep", [seconds]);
}

function locks() {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, seconds * 1000);
}

function reads() {
  fs.readSync(0, Buffer.alloc(1));
}

setTimeout(() => [spawns, locks, reads].forEach((wait) => wait()), seconds * 1000);
