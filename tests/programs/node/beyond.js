// Time that is not spent in JavaScript: in the collector, in WebAssembly, and in an addon.
const { repeat } = require("./clock");

// A module whose one function counts its argument down.
const HEADER = "0061736d01000000 0105016001 7f00 03020100 0708010473 70696e0000";
const CODE = "0a10010e00 0340 2000 4101 6b 2200 0d00 0b0b";
const bytes = Buffer.from(`${HEADER}${CODE}`.replaceAll(" ", ""), "hex");
const wasm = new WebAssembly.Instance(new WebAssembly.Module(bytes)).exports;
const addon = require(process.argv[3]);
const kept = new Array(100000);

function allocates() {
  for (let index = 0; index < kept.length; index++) kept[index] = { index };
}

function runsWasm() {
  wasm.spin(3e6);
}

function calledBack() {
  addon.burn();
}

function callsAddon() {
  addon.callBack(calledBack);
}

console.log(process.pid);
for (const work of [allocates, runsWasm, callsAddon]) repeat(work);
