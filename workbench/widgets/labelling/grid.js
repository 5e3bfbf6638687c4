// Select many, decide once. The selection holds pictures, not positions, and tiles keep their places.

class Grid extends LabellingComponent {
  build() {
    this.repeatsArrows = true;
    this.selected = new Set();
    this.tiles = new Map();
    this.cursor = -1;
    this.chosen = el("span.chosen");
    this.range = el("span.faint");
    this.back = button("Previous", "[", () => this.turnPage(-1));
    this.next = button("Next", "]", () => this.turnPage(1));
    this.list = el("div.tiles", { role: "listbox", ariaMultiSelectable: true, ariaLabel: "Images" });
    this.viewer = new Viewer();
    this.caption = el("p.path");
    this.lightbox = el("dialog", {}, this.viewer.node,
      el("div.row", {}, this.caption, button("Close", "Esc", () => this.lightbox.close())));
    const hint = "Click to select, Shift-click for a range, double-click for the original. Arrows, Space and Enter work too.";
    this.notice.textContent = hint;
    this.root.append(
      el("div.toolbar", {},
        el("div.row", {}, button("All", "A", () => this.select(() => true)), this.chosen, ...this.deciders,
          this.undoer, this.note, this.back, this.next),
        el("div.row", {}, ...this.causes),
        el("div.row.status", {}, this.notice, this.range, this.saved)),
      this.list,
      this.lightbox,
    );
  }

  keys(event) {
    const step = (by) => () => this.moveCursor(by, event.shiftKey);
    const sideways = { arrowleft: step(-1), arrowright: step(1) };
    if (this.lightbox.open) return { ...sideways, z: () => this.viewer.cycle() };
    const columns = getComputedStyle(this.list).gridTemplateColumns.split(" ").length;
    return {
      ...sideways,
      ...(this.cursor >= 0 && {
        arrowup: step(-columns),
        arrowdown: step(columns),
        " ": () => this.toggle(this.cursor, false),
        enter: () => this.enlarge(this.cursor),
      }),
      a: () => this.select(() => true),
      i: () => this.select((image) => !this.selected.has(image.picture_id)),
      escape: () => this.select(() => false),
      "[": () => this.turnPage(-1),
      "]": () => this.turnPage(1),
    };
  }

  get usable() {
    return this.data.images.filter((image) => image.status === "ok");
  }

  get steps() {
    let steps = this.data.steps;
    for (const action of this.outbox.actions.filter((action) => action.queue === this.data.queue)) {
      steps = steps.filter(({ id }) => id !== (action.target ?? action.id));
      if (action.kind !== "undo") steps.push({ ...action, count: action.images.length });
    }
    return steps;
  }

  select(test) {
    this.selected = new Set(this.usable.filter(test).map((image) => image.picture_id));
    this.draw();
  }

  toggle(index, extend) {
    const { images } = this.data;
    const ends = extend && this.cursor >= 0 ? [this.cursor, index] : [index];
    const span = images.slice(Math.min(...ends), Math.max(...ends) + 1).map((image) => image.picture_id);
    const on = extend || !this.selected.has(images[index].picture_id);
    this.cursor = index;
    this.select(({ picture_id }) => (span.includes(picture_id) ? on : this.selected.has(picture_id)));
  }

  moveCursor(by, extend) {
    const index = Math.max(0, Math.min(this.data.images.length - 1, this.cursor + by));
    if (this.lightbox.open) return this.enlarge(index);
    if (extend) this.toggle(index, true);
    this.cursor = index;
    this.draw();
    this.list.children[index].scrollIntoView({ block: "nearest" });
  }

  enlarge(index) {
    const { sha256, path } = this.data.images[(this.cursor = index)];
    const image = el("img", { src: this.data.originals + sha256, alt: path });
    image.onload = () => this.cursor === index && this.viewer.show(image);
    image.onerror = () => this.cursor === index && this.viewer.tell("This file cannot be shown.");
    this.viewer.tell("Loading…");
    this.caption.textContent = path;
    if (!this.lightbox.open) this.lightbox.showModal();
    this.draw();
  }

  turnPage(by) {
    if (!(by < 0 ? this.back : this.next).disabled) this.component.setTriggerValue("turn", by);
  }

  decide(kind) {
    if (this.lightbox.open) return; // the selection is hidden behind another picture
    const images = this.usable.filter((image) => this.selected.has(image.picture_id));
    if (!images.length) return this.say("Select some images first.", true);
    this.record(kind, images, { seen: this.data.seen, picked: this.data.picked });
    this.say(`${number(images.length)} marked ${words(kind)}.`);
    this.selected.clear();
    this.refresh();
  }

  undo() {
    const step = this.steps.at(-1);
    if (this.lightbox.open) return;
    if (!step) return this.say("There is nothing to undo.");
    this.record("undo", [], { target: step.id });
    this.say(`Undid “${words(step.kind)}” on ${number(step.count)}.`);
    this.refresh();
  }

  draw() {
    const { images, start, total } = this.data;
    const keys = images.map((image) => `${image.image_id}/${image.sha256}`);
    if (keys.join() !== [...this.tiles.keys()].join()) {
      if (this.root.getBoundingClientRect().top < 0) this.list.scrollIntoView();
      this.tiles = new Map(images.map((image, index) => [keys[index], this.tile(image, index)]));
      this.list.replaceChildren(...this.tiles.values());
      this.selected.clear();
      this.cursor = -1;
    }
    images.forEach((image, index) => {
      const tile = this.list.children[index];
      tile.className = `tile ${image.label ?? "none"}${index === this.cursor ? " cursor" : ""}`;
      tile.ariaSelected = this.selected.has(image.picture_id);
      const score = image.probability !== null && `${percent(image.probability)} fake`;
      const state = { declared: image.label, decided: `${image.label} ✓` }[image.label_state];
      const usable = image.status === "ok";
      tile.children[1].textContent = [usable && (state ?? words(image.label_state)), score].filter(Boolean).join(" · ");
    });
    const count = this.usable.filter((image) => this.selected.has(image.picture_id)).length;
    this.chosen.textContent = `${number(count)} selected`;
    for (const node of this.deciders) node.disabled = !count;
    const last = this.steps.at(-1);
    this.undoer.disabled = !last;
    this.undoer.title = last ? `Undo “${words(last.kind)}” on ${number(last.count)}` : "";
    this.range.textContent = total ? `${number(start + 1)}–${number(start + images.length)} of ${number(total)}` : "";
    this.back.disabled = !start;
    this.next.disabled = start + images.length >= total;
  }

  tile(image, index) {
    const picture = image.status === "ok"
      ? el("img", { src: this.data.thumbnails + image.sha256, loading: "lazy", alt: image.path, draggable: false })
      : el("div.message", {}, image.status);
    if (image.width < 64) picture.style.imageRendering = "pixelated";
    const origin = [image.generator ?? image.source, image.split].filter(Boolean).join(" · ");
    const onclick = (event) => this.toggle(index, event.shiftKey);
    const ondblclick = () => this.enlarge(index);
    return el("div", { role: "option", title: image.path, onclick, ondblclick }, picture, el("span"),
      el("span.faint", {}, origin || image.path.split("/").at(-1)));
  }
}

export default (component) => mount(Grid, component);
