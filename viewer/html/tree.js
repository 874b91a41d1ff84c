// Call trees in typed arrays. A node comes after its parent, and node 0 is the root.

/**
 * @template {Int32Array | Float64Array | Uint8Array} T
 * @param {T} array
 * @returns {T}
 */
function doubled(array) {
  const Kind = /** @type {new (length: number) => T} */ (array.constructor);
  const larger = new Kind(array.length * 2);
  larger.set(array);
  return larger;
}

export class Tree {
  constructor(capacity = 1024) {
    const size = 2 ** Math.ceil(Math.log2(capacity + 2));
    this.length = 1;
    this.parent = new Int32Array(size);
    this.func = new Int32Array(size);
    this.firstChild = new Int32Array(size);
    this.sibling = new Int32Array(size);
    /** Each way that it ran, as the bits of WAYS. The highest says that it was also not inlined. */
    this.how = new Uint8Array(size);
    this.self = new Float64Array(size);
    this.total = new Float64Array(size);
    /** In a comparison, the total on the side that is not drawn. */
    this.other = new Float64Array(size);
    /** A hash table of the children other than each node's first. */
    this.slots = new Int32Array(2 * size);
    /** @type {Map<string, number[]>} */
    this.sorted = new Map();
  }

  /**
   * @param {number} parent
   * @param {number} func
   */
  slotFor(parent, func) {
    const mask = this.slots.length - 1;
    const hash = Math.imul(parent ^ Math.imul(func, 0x85ebca6b), 0x9e3779b1);
    let slot = (hash ^ (hash >>> 15)) & mask;
    for (let node; (node = this.slots[slot]); slot = (slot + 1) & mask) {
      if (this.parent[node] === parent && this.func[node] === func) break;
    }
    return slot;
  }

  grow() {
    this.parent = doubled(this.parent);
    this.func = doubled(this.func);
    this.firstChild = doubled(this.firstChild);
    this.sibling = doubled(this.sibling);
    this.how = doubled(this.how);
    this.self = doubled(this.self);
    this.total = doubled(this.total);
    this.other = doubled(this.other);
    const old = this.slots;
    this.slots = new Int32Array(2 * old.length);
    for (const node of old) {
      if (node) this.slots[this.slotFor(this.parent[node], this.func[node])] = node;
    }
  }

  /**
   * 0 if there is none.
   * @param {number} parent
   * @param {number} func
   */
  find(parent, func) {
    const first = this.firstChild[parent];
    return !first || this.func[first] === func ? first : this.slots[this.slotFor(parent, func)];
  }

  /**
   * Finds or adds it.
   * @param {number} parent
   * @param {number} func
   */
  child(parent, func) {
    const found = this.find(parent, func);
    if (found) return found;
    if (this.length === this.parent.length) this.grow();
    const node = this.length++;
    const first = this.firstChild[parent];
    this.parent[node] = parent;
    this.func[node] = func;
    if (first) {
      this.slots[this.slotFor(parent, func)] = node;
      this.sibling[node] = this.sibling[first];
      this.sibling[first] = node;
    } else {
      this.firstChild[parent] = node;
    }
    return node;
  }

  /** Once each node has its own `self` and `other`. */
  sumUp() {
    for (let node = this.length - 1; node > 0; node--) {
      this.total[this.parent[node]] += this.total[node] += this.self[node];
      this.other[this.parent[node]] += this.other[node];
    }
    this.total[0] += this.self[0];
    return this;
  }

  /**
   * By the names, or else by width.
   * @param {number} parent
   * @param {{name: string}[] | null} names
   */
  children(parent, names) {
    const first = this.firstChild[parent];
    if (!this.sibling[first]) return first ? [first] : [];
    const key = `${parent}${names ? "n" : "w"}`;
    let list = this.sorted.get(key);
    if (!list) {
      this.sorted.set(key, (list = []));
      for (let node = first; node; node = this.sibling[node]) list.push(node);
      if (names)
        list.sort((a, b) => (names[this.func[a]].name < names[this.func[b]].name ? -1 : 1));
      else list.sort((a, b) => this.total[b] - this.total[a]);
    }
    return list;
  }

  /** @param {number} node the last of the path, which starts below the root */
  pathTo(node) {
    const path = [];
    for (; node; node = this.parent[node]) path.push(node);
    return path.reverse();
  }

  /**
   * The part of the node's total that has a match anywhere in its stack.
   * @param {number} top
   * @param {Uint8Array} matches by function
   */
  matched(top, matches) {
    if (this.pathTo(top).some((node) => matches[this.func[node]])) return this.total[top];
    const isOpen = new Uint8Array(this.length);
    let sum = 0;
    isOpen[top] = 1;
    for (let node = top + 1; node < this.length; node++) {
      if (!isOpen[this.parent[node]]) continue;
      if (matches[this.func[node]]) sum += this.total[node];
      else isOpen[node] = 1;
    }
    return sum;
  }

  /** What `other` was before it was summed up. */
  otherSelf() {
    const own = this.other.slice(0, this.length);
    for (let node = 1; node < this.length; node++) own[this.parent[node]] -= this.other[node];
    return own;
  }

  /** Each stack from its leaf to its root. */
  inverted() {
    const tree = new Tree(this.length);
    const others = this.otherSelf();
    for (let leaf = 0; leaf < this.length; leaf++) {
      if (this.self[leaf] || others[leaf])
        tree.addReversed(this, leaf, this.self[leaf], others[leaf]);
    }
    return tree.sumUp();
  }

  /**
   * @param {Tree} from
   * @param {number} leaf
   * @param {number} value
   * @param {number} other
   */
  addReversed(from, leaf, value, other) {
    let at = 0;
    for (let node = leaf; node; node = from.parent[node]) {
      at = this.child(at, from.func[node]);
      this.how[at] |= from.how[node];
    }
    this.self[at] += value;
    this.other[at] += other;
  }

  /** @param {number} func with which both trees start */
  callersAndCallees(func) {
    const callers = new Tree();
    const callees = new Tree();
    const places = new Int32Array(this.length);
    const others = this.otherSelf();
    for (let node = 1; node < this.length; node++) {
      const above = places[this.parent[node]];
      if (!above && this.func[node] !== func) continue;
      if (!above) callers.addReversed(this, node, this.total[node], this.other[node]);
      const at = (places[node] = callees.child(above, this.func[node]));
      callees.self[at] += this.self[node];
      callees.other[at] += others[node];
      callees.how[at] |= this.how[node];
    }
    return { callers: callers.sumUp(), callees: callees.sumUp() };
  }

  /**
   * A sample counts once in a total, however deep the recursion.
   * @param {number} count of functions
   * @param {(func: number) => boolean} isState whose time is its parent's own
   */
  byFunction(count, isState) {
    const self = new Float64Array(count);
    const total = new Float64Array(count);
    const open = new Int32Array(count);
    let node = this.firstChild[0];
    while (node) {
      const func = this.func[node];
      self[isState(func) ? this.func[this.parent[node]] : func] += this.self[node];
      if (!open[func]++) total[func] += this.total[node];
      if (this.firstChild[node]) {
        node = this.firstChild[node];
        continue;
      }
      for (; node; node = this.parent[node]) {
        open[this.func[node]]--;
        if (this.sibling[node]) break;
      }
      node = this.sibling[node];
    }
    return { self, total };
  }
}
