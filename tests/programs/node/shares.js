// Time in JavaScript, in zlib, in a sort that calls back and in a regular expression.
const zlib = require("node:zlib");
const { awaitRequest, count, repeat, timed, totals } = require("./clock");

const numbers = Array.from({ length: 30000 }, (_, index) => (index * 7919) % 10007);
const text = numbers.join(" ");
const some = (limit) => Math.floor(Math.random() * limit);
let results = 0;

function computes() {
  results += count(some(6e6));
}

function deflates() {
  results += zlib.deflateSync(text.slice(some(text.length))).length;
}

function compare(first, second) {
  return first - second;
}

function sorts() {
  results += numbers.slice(some(numbers.length)).sort(compare).length;
}

function matches() {
  results += /(\d+ ){5}x/.test(text.slice(some(text.length)));
}

// A long-running process has collected, and has given many pages back.
for (let turn = 0; turn < 300; turn++) results += new Array(200000).length;
const all = [computes, deflates, sorts, matches];
repeat(() => all.forEach((work) => work()), 0.2);
awaitRequest();
repeat(() => all.forEach(timed));
console.log(JSON.stringify({ cpu: totals, results }));
