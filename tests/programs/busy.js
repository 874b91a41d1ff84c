// Works in compiled code, the interpreter, builtins, regular expressions and the collector.
function fibonacci(n) {
  return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

function shuffle() {
  const rows = Array.from({ length: 5000 }, (_, n) => ({ key: String((n * 7919) % 10007), n }));
  rows.sort((a, b) => (a.key < b.key ? -1 : 1));
  return JSON.parse(JSON.stringify(rows)).filter((row) => /^1\d+7$/.test(row.key)).length;
}

let total = 0;
for (const end = Date.now() + 1500; Date.now() < end;) total += fibonacci(25) + shuffle();
console.log(total);
