// A page's state lives in its URL, so a link shows the same thing. Only what is not usual is there.
// Each action that changes the state is one step of Back.

/** @template {Record<string, string>} T */
export class Address {
  /**
   * @param {T} usual
   * @param {() => void} show is called whenever the state has changed
   */
  constructor(usual, show) {
    this.usual = usual;
    this.show = show;
    this.state = { ...usual };
    this.gesture = "";
    this.read();
    addEventListener("popstate", () => {
      this.gesture = "";
      this.read();
      show();
    });
  }

  read() {
    const given = new URLSearchParams(location.hash.slice(1));
    for (const [key, value] of Object.entries(this.usual))
      Object.assign(this.state, { [key]: given.get(key) ?? value });
  }

  get text() {
    const changed = Object.entries(this.state).filter(([key, value]) => value !== this.usual[key]);
    return `${new URLSearchParams(changed)}`;
  }

  /**
   * @param {Partial<T>} changes
   * @param {string} gesture such as typing, of which several calls in a row are one step
   */
  set(changes, gesture = "") {
    const before = this.text;
    Object.assign(this.state, changes);
    if (this.text !== before) {
      this.write(!gesture || gesture !== this.gesture);
      this.gesture = gesture;
    }
    this.show();
  }

  /** @param {boolean} isStep */
  write(isStep) {
    // The page of a folder keeps the history of the viewer inside it.
    const detail = { text: this.text, isStep };
    const isKeptOutside =
      frameElement?.dispatchEvent(new CustomEvent("viewer", { detail, cancelable: true })) ===
      false;
    try {
      history[isStep && !isKeptOutside ? "pushState" : "replaceState"](null, "", `#${this.text}`);
    } catch {
      // A sandboxed preview, as in a mail program, has no history.
    }
  }
}
