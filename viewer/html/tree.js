// Call trees in typed arrays. A node comes after its parent, and node 0 is the root. The shape
// can outlast the values, so a node may have none.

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
  /** @param {number} expected the number of nodes besides the root */
  constructor(expected = 1024) {
    const size = expected + 1;
    this.length = 1;
    this.parent = new Int32Array(size);
    /** An entry's id. */
    this.func = new Int32Array(size);
    this.firstChild = new Int32Array(size);
    this.sibling = new Int32Array(size);
    /** Each way that it ran, as the bits of WAYS and NOT_INLINED. */
    this.how = new Uint8Array(size);
    this.self = new Float64Array(size);
    this.total = new Float64Array(size);
    /** In a comparison, those two on the side that is not drawn. */
    this.otherSelf = new Float64Array(size);
    this.other = new Float64Array(size);
    /** A hash table of the children other than each node's first. It is made for the first of them. */
    this.slots = new Int32Array(1);
    this.hashed = 0;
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
    this.otherSelf = doubled(this.otherSelf);
    this.other = doubled(this.other);
  }

  growSlots() {
    const old = this.slots;
    this.slots = new Int32Array(
      Math.max(2 * old.length, 2 ** Math.ceil(Math.log2(this.parent.length))),
    );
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
   * Adds a node, even beside its like. `find` does not know of it.
   * @param {number} parent
   * @param {number} func
   */
  append(parent, func) {
    if (this.length === this.parent.length) this.grow();
    const node = this.length++;
    const first = this.firstChild[parent];
    this.parent[node] = parent;
    this.func[node] = func;
    if (first) {
      this.sibling[node] = this.sibling[first];
      this.sibling[first] = node;
    } else {
      this.firstChild[parent] = node;
    }
    return node;
  }

  /**
   * Finds or adds it.
   * @param {number} parent
   * @param {number} func
   */
  child(parent, func) {
    const first = this.firstChild[parent];
    if (!first) return this.append(parent, func);
    if (this.func[first] === func) return first;
    if (2 * (this.hashed + 1) > this.slots.length) this.growSlots();
    const slot = this.slotFor(parent, func);
    if (!this.slots[slot]) {
      this.slots[slot] = this.append(parent, func);
      this.hashed++;
    }
    return this.slots[slot];
  }

  /**
   * Fills the totals from each node's own value.
   * @param {Float64Array} self
   * @param {Float64Array} total
   */
  sumUp(self = this.self, total = this.total) {
    const { parent } = this;
    total.set(self.subarray(0, this.length));
    for (let node = this.length - 1; node > 0; node--) total[parent[node]] += total[node];
    return this;
  }

  /** @param {number} parent of which it gives those that have a value on either side */
  children(parent) {
    const list = [];
    for (let node = this.firstChild[parent]; node; node = this.sibling[node]) {
      if (this.total[node] || this.other[node]) list.push(node);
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
   * The nodes below `top` that match, and are below no other such.
   * @param {number} top
   * @param {(func: number) => boolean | number} matches
   */
  outermost(top, matches) {
    const found = [];
    for (const pending = this.children(top); pending.length;) {
      const node = pending.pop() ?? 0;
      if (matches(this.func[node])) {
        found.push(node);
        continue;
      }
      for (let child = this.firstChild[node]; child; child = this.sibling[child]) {
        if (this.total[child] || this.other[child]) pending.push(child);
      }
    }
    return found;
  }

  /**
   * The part of the node's total that has a match anywhere in its stack.
   * @param {number} top
   * @param {Uint8Array} matches by entry
   */
  matched(top, matches) {
    if (this.pathTo(top).some((node) => matches[this.func[node]])) return this.total[top];
    return this.outermost(top, (func) => matches[func]).reduce(
      (sum, node) => sum + this.total[node],
      0,
    );
  }

  /**
   * For each node, whether it is the outermost of its entry on its path. A sample counts once in a total, however deep the recursion.
   * @param {number} count of entries
   */
  markOutermost(count) {
    const { func, firstChild, sibling, parent } = this;
    const marks = new Uint8Array(this.length);
    const open = new Int32Array(count);
    for (let node = firstChild[0]; node;) {
      marks[node] = Number(!open[func[node]]++);
      if (firstChild[node]) {
        node = firstChild[node];
        continue;
      }
      for (; node; node = parent[node]) {
        open[func[node]]--;
        if (sibling[node]) break;
      }
      node = sibling[node];
    }
    return marks;
  }
}
