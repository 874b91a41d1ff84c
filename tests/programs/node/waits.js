// An event loop that is idle, and then blocked in three ways.
const childProcess = require("node:child_process");
const fs = require("node:fs");
const { seconds } = require("./clock");

childProcess.execFileSync("mkfifo", ["fifo"]);
const fifo = fs.openSync("fifo", "r+");

function spawns() {
  childProcess.execFileSync("sleep", [seconds]);
}

function locks() {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, seconds * 1000);
}

function reads() {
  fs.readSync(fifo, Buffer.alloc(1));
}

function orders() {
  childProcess.spawn("sh", ["-c", `sleep ${seconds}; echo >fifo`]);
}

setTimeout(() => [spawns, locks, orders, reads].forEach((wait) => wait()), seconds * 1000);
