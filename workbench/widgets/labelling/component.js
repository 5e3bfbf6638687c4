// What triage and the grid share: the outbox, the keys, and the controls that make a decision.
// Users' text only ever becomes text nodes or attributes.

const DECISIONS = [
  ["real", "Real", "R"],
  ["fake", "Fake", "F"],
  ["cannot_tell", "Cannot tell", "C"],
  ["exclude", "Exclude", "X"],
];
const RESEND_MS = 2000;
const words = (name) => name.replace("_", " ");
const number = (count) => count.toLocaleString("en");
const percent = (p) => (p > 0.999 ? ">99.9%" : p < 0.001 ? "<0.1%" : `${(100 * p).toFixed(1)}%`);

function el(tag, properties, ...children) {
  const [name, ...classes] = tag.split(".");
  const node = Object.assign(document.createElement(name), { className: classes.join(" ") }, properties);
  node.append(...children.filter(Boolean));
  return node;
}

function button(label, key, act, look = "plain") {
  const node = el(`button.${look}`, { onclick: act }, key && el("kbd", {}, key), el("span", {}, label));
  node.onmousedown = (event) => event.preventDefault(); // focused, it would fire again on Space or Enter
  return node;
}

// An action stays in the browser's storage until the server acknowledges it, so that neither a reload nor a
// lost connection loses it. Its id names it, so that it lands once however often it is sent.
class Outbox {
  constructor({ owner, browser }, send) {
    this.prefix = `fauxlens/outbox/${owner}/`;
    this.send = send;
    this.tab = `${browser}.${crypto.getRandomValues(new BigUint64Array(1))[0].toString(36)}`;
    this.count = 0;
    this.actions = Object.keys(localStorage)
      .filter((key) => key.startsWith(this.prefix))
      .map((key) => JSON.parse(localStorage[key]))
      .sort((a, b) => a.time - b.time || a.number - b.number);
  }

  add(fields) {
    const action = { ...fields, time: Date.now(), number: ++this.count, id: `${this.tab}/${this.count}` };
    localStorage[this.prefix + action.id] = JSON.stringify(action);
    this.actions.push(action);
    this.flush();
  }

  flush() {
    if (!this.actions.length) return;
    this.sentAt = Date.now();
    this.send({ actions: this.actions.map(({ card, ...action }) => action), sentAt: this.sentAt });
  }

  acknowledge(ids) {
    for (const id of ids) localStorage.removeItem(this.prefix + id);
    this.actions = this.actions.filter((action) => !ids.includes(action.id));
  }

  get late() {
    return this.actions.length > 0 && Date.now() - this.actions[0].time > RESEND_MS;
  }
}

// A subclass gives `build`, `draw`, `decide`, `undo` and `keys`.
class LabellingComponent {
  constructor(component) {
    this.component = component;
    const data = (this.data = component.data);
    this.outbox = new Outbox(data, (sent) => this.component.setStateValue("outbox", sent));
    this.root = el("div.labelling");
    for (const label of ["real", "fake"]) this.root.style.setProperty(`--${label}`, data.colours[label]);
    this.notice = el("div.notice", { role: "status" });
    this.saved = el("span.saved", { title: "Change the name at the foot of the sidebar." });
    this.cause = null;
    this.note = el("input.note", { placeholder: "Note (N, then Enter)", maxLength: 2000, ariaLabel: "Note" });
    this.causes = data.causes.map((cause, index) =>
      button(cause, index < 9 && `${index + 1}`, () => this.pickCause(index), "cause"),
    );
    this.deciders = DECISIONS.map(([kind, label, key]) => button(label, key, () => this.decide(kind), kind));
    this.undoer = button("Undo", "U", () => this.undo());
    this.build();
    component.parentElement.append(this.root);

    this.listeners = new AbortController();
    const options = { capture: true, signal: this.listeners.signal };
    addEventListener("keydown", (event) => this.pressed(event), options);
    for (const type of ["keyup", "click"]) addEventListener(type, (event) => this.leaveInput(event), options);
    for (const type of ["pointerdown", "input"]) addEventListener(type, () => (this.inputDone = false), options);
    addEventListener("beforeunload", (event) => this.outbox.late && event.preventDefault(), options);
    this.timer = setInterval(() => this.retry(), 250);
    for (const name of ["reviewer", "browser"].filter((name) => data[name])) {
      document.cookie = `fauxlens_${name}=${encodeURIComponent(data[name])}; max-age=31536000; path=/; samesite=strict`;
    }
    this.outbox.flush();
  }

  update(component) {
    this.component = component;
    this.data = component.data;
    this.outbox.acknowledge(this.data.acknowledged);
    const [serial, text] = this.data.message;
    if (serial !== (this.serial ?? serial)) this.say(text, true);
    this.serial = serial;
    this.refresh();
  }

  close() {
    this.listeners.abort();
    clearInterval(this.timer);
    this.root.remove();
    this.host = null;
  }

  refresh() {
    this.draw();
    this.showSaved();
  }

  retry() {
    if (Date.now() - this.outbox.sentAt > RESEND_MS) this.outbox.flush();
    this.showSaved();
  }

  showSaved() {
    const { actions, late } = this.outbox;
    const waiting = late ? `${actions.length} not saved yet: kept in this browser, and retrying` : "Saving…";
    this.saved.textContent = actions.length ? waiting : `Reviewer: ${this.data.name} · all saved`;
    this.saved.classList.toggle("warning", late);
    this.root.dataset.unsaved = actions.length;
  }

  say(text, warning = false) {
    // A warning outlives the routine reports that a fast reviewer would bury it under.
    if (!warning && Date.now() < this.warnUntil) return;
    this.warnUntil = warning ? Date.now() + 4000 : 0;
    this.notice.textContent = text;
    this.notice.classList.toggle("warning", warning);
  }

  pickCause(index) {
    const cause = this.data.causes[index];
    if (cause) this.annotate(cause === this.cause ? null : cause, this.note.value);
  }

  annotate(cause, note) {
    this.cause = cause;
    this.note.value = note ?? "";
    this.causes.forEach((node, index) => (node.ariaPressed = this.data.causes[index] === cause));
  }

  // The cause and the note go with one action, and never linger for the next.
  record(kind, images, fields) {
    const shown = images.map(({ image_id, picture_id, sha256 }) => ({ image_id, picture_id, sha256 }));
    const why = { cause: this.cause, note: this.note.value.trim() || null };
    this.outbox.add({ kind, images: shown, queue: this.data.queue, ...why, ...fields });
    this.annotate(null, "");
  }

  // They open in a new tab, so that the queue or the selection stays as it is.
  links({ image_id }) {
    const link = (text, address) => el("a", { href: address + (this.data.demo ? "&demo=1" : ""), target: "_blank" }, text);
    return el("div.row.links", {}, link("Find similar", `browse?like=${image_id}`), link("Inspect", `inspect_image?image=${image_id}`));
  }

  // A picker or a text box keeps the focus after a choice, Enter or Esc, and would take the keys that follow.
  leaveInput(event) {
    const chosen = event.type === "click" && event.target.closest?.("[role=option]") && !event.composedPath().includes(this.root);
    if (!chosen && !["Enter", "Escape"].includes(event.key)) return;
    this.inputDone ||= Boolean(chosen);
    const leave = () => document.activeElement?.matches("input:not([aria-expanded=true])") && document.activeElement.blur();
    requestAnimationFrame(leave); // a picker takes the focus back when its list closes
  }

  pressed(event) {
    const target = event.composedPath()[0];
    if (target.matches?.(".note") && ["Enter", "Escape"].includes(event.key) && !event.isComposing) target.blur();
    // On a busy computer, the next key can come before `leaveInput` has taken the focus away.
    if (event.key === "Tab") this.inputDone = false;
    const stale = this.inputDone && target.matches?.("input") && !this.root.contains(target);
    if (["Enter", "Escape"].includes(event.key) && !event.isComposing) this.inputDone = true;
    const typing = !stale && target.matches?.("input, textarea, select, [contenteditable]");
    if (typing || document.querySelector("[role=dialog], [role=listbox]") || event.altKey) return;
    const key = (event.ctrlKey || event.metaKey ? "ctrl+" : "") + event.key.toLowerCase();
    if ([" ", "enter"].includes(key) && target.matches?.("a, button")) return;
    const kind = DECISIONS.find((decision) => decision[2].toLowerCase() === key)?.[0];
    const act = {
      u: () => this.undo(),
      "ctrl+z": () => this.undo(),
      n: () => this.note.focus(),
      ...(kind && { [key]: () => this.decide(kind) }),
      ...(/^[1-9]$/.test(key) && { [key]: () => this.pickCause(key - 1) }),
      ...this.keys(event),
    }[key];
    if (!act) return;
    if (stale) target.blur();
    event.preventDefault();
    event.stopImmediatePropagation(); // R and C are Streamlit's own shortcuts too
    if (!event.repeat || (this.repeatsArrows && key.startsWith("arrow"))) act(); // a held key decides once
  }
}

// Streamlit calls this again whenever the data change.
function mount(View, component) {
  const host = component.parentElement;
  if (window.fauxlensComponent?.host !== host) {
    window.fauxlensComponent?.close(); // the one that it replaces lingers until the run ends, and must get no keys
    window.fauxlensComponent = Object.assign(new View(component), { host });
  }
  const view = window.fauxlensComponent;
  view.update(component);
  return () => view.close();
}
