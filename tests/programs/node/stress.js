// Functions that come and go as fast as they can. Each one's name says which marker it calls.
const { count, repeat } = require("./clock");

function marker_0(limit) {
  return count(limit) + 0;
}

function marker_1(limit) {
  return count(limit) + 1;
}

function marker_2(limit) {
  return count(limit) + 2;
}

const markers = [marker_0, marker_1, marker_2];
const garbage = [];
let turn = 0;

const makers = [
  (limit) =>
    function closure_calls_0() {
      return marker_0(limit) + 1;
    },
  (limit) =>
    function closure_calls_1() {
      return marker_1(limit) + 1;
    },
  (limit) =>
    function closure_calls_2() {
      return marker_2(limit) + 1;
    },
];

const ways = {
  closures() {
    for (let index = 0; index < 3000; index++) {
      garbage[index % 16] = new Array(200);
      makers[index % 3](100)();
    }
  },

  // Some run for long enough to be optimised, and are then deoptimised by a number of another type.
  made() {
    const which = turn++ % 3;
    const name = `made_${String(turn % 300).padStart(3, "0")}_calls_${which}`;
    const body = `return function ${name}(limit) { return marker(limit * 1) + ${turn}; }`;
    const made = new Function("marker", body)(markers[which]);
    for (let index = 0; index < (turn % 8 ? 30 : 20000); index++) made(turn % 8 ? 20000 : 100);
    made(1000.5);
    if (turn % 4 === 0) globalThis.gc?.();
  },
};

repeat(ways[process.argv[3]]);
