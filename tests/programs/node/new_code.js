// new_code.js ROUNDS: each round defines a chain of new functions, runs it, and prints a line.
const CHAIN = 40;

function spin() {
  for (const deadline = performance.now() + 0.5; performance.now() < deadline;);
}

function run(round) {
  const names = Array.from({ length: CHAIN }, (_, link) => `step_${link}_of_${round}`);
  const source = names.map(
    (name, link) => `function ${name}() { ${names[link + 1] ?? "spin"}(); }`,
  );
  new Function("spin", `${source.join("\n")}\n${names[0]}();`)(spin);
  console.log(round);
  if (round + 1 < Number(process.argv[2])) setTimeout(run, 10, round + 1);
}

run(0);
