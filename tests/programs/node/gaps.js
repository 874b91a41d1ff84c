// Watches the clock for interruptions, 100 frames deep. For each tenth of a second it prints the
// time lost to them, in microseconds a second.
const SHORTEST_GAP_MS = 0.002;

function lostIn(milliseconds) {
  let before = performance.now();
  let lost = 0;
  for (const deadline = before + milliseconds; before < deadline;) {
    const now = performance.now();
    if (now - before > SHORTEST_GAP_MS) lost += now - before;
    before = now;
  }
  return lost;
}

// Each frame has a function of its own, as in a real program.
let outermost = () => Array.from({ length: 12 }, () => lostIn(100) * 1e4).slice(2);
for (let level = 0; level < 90; level++) {
  outermost = new Function("next", `return function level${level}() { return next(); }`)(outermost);
}
console.log(outermost().join("\n"));
