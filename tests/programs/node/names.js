// One chain of calls, through each kind of function.
const { repeat } = require("./clock");

const brackets = `${"{"}}` + /[/}"]/.source; // }

function mix(sum) {
  return (Math.imul(sum, 31) + 7) ^ (sum >>> 3);
}

function spin() {
  let sum = 0;
  for (let number = 0; number < 100000; number++) sum = mix(mix(sum)); // 25%
  for (let number = 0; number < 300000; number++) sum = mix(mix(sum)); // 75%
  return sum;
}

function* generator() {
  let sum = 0;
  yield repeat(function turn() {
    sum += spin(
      // The call is on the line before this.
      brackets.length,
    );
  });
  return sum;
}

function Old() {}
Old.prototype.inferred = function () {
  return [brackets].map(() => generator().next());
};

class Cart {
  constructor() {
    new Old().inferred();
  }

  static größe() {
    return new Cart();
  }

  async 勘定() {
    await null;
    Cart.größe();
  }
}

Cart.prototype.勘定();
