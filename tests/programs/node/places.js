// Work in a worker thread, in a cluster's worker, in a child process and on the thread pool.
const childProcess = require("node:child_process");
const cluster = require("node:cluster");
const threads = require("node:worker_threads");
const zlib = require("node:zlib");
const { count, repeat } = require("./clock");

function spin() {
  repeat(() => count(100000));
}

function inThread() {
  spin();
}

function inCluster() {
  spin();
  cluster.worker.disconnect();
}

function inChild() {
  spin();
}

if (!threads.isMainThread) {
  inThread();
} else if (cluster.isWorker) {
  inCluster();
} else if (process.argv[3]) {
  inChild();
} else {
  new threads.Worker(__filename, { argv: process.argv.slice(2) }).on("exit", () =>
    cluster.fork().on("exit", () => childProcess.fork(__filename, [process.argv[2], "child"])),
  );
  zlib.deflate(Array.from({ length: 200000 }, Math.random).join(), { chunkSize: 1e7 }, () => {});
}
