// Select many, decide once. The selection holds pictures, not positions, and tiles keep their places.

const TILE_SIZE = "fauxlens/tile-size";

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
    this.details = el("aside");
    this.lightbox = el("dialog", {}, el("div.work", {}, this.viewer.node, this.details),
      el("div.row", {}, this.caption, button("Close", "Esc", () => this.lightbox.close())));
    this.everything = button("", null, () => this.selectAllMatching());
    this.tagName = el("input.note", { placeholder: "Tag (T, then Enter)", maxLength: 80, ariaLabel: "Tag" });
    this.tagName.setAttribute("list", "tags");
    this.tagName.addEventListener("keydown", (event) => event.key === "Enter" && !event.isComposing && this.tag("tag"));
    this.tagNames = el("datalist", { id: "tags" });
    this.taggers = [button("Add tag", null, () => this.tag("tag")), button("Remove tag", null, () => this.tag("untag"))];
    const size = el("input.size", { type: "range", min: 80, max: 400, step: 20, ariaLabel: "Tile size", title: "Tile size" });
    size.value = localStorage[TILE_SIZE] ?? 140;
    size.oninput = () => this.list.style.setProperty("--tile", `${(localStorage[TILE_SIZE] = size.value)}px`);
    size.onpointerup = () => size.blur();
    size.oninput();
    this.notice.textContent = "Click to select, Shift-click for a range, double-click to open.";
    this.root.append(
      el("div.toolbar", {},
        el("div.row", {}, button("All", "A", () => this.select(() => true)), this.chosen, ...this.deciders,
          this.undoer, el("div.row.end", {}, size, this.back, this.next)),
        el("div.row", {}, this.everything, this.note, this.tagName, this.tagNames, ...this.taggers),
        el("div.row.causes", {}, ...this.causes),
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
      t: () => this.tagName.focus(),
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
      if (action.kind !== "undo") steps.push({ ...action, count: action.count });
    }
    return steps;
  }

  // All that match the filter, as the server listed them when this tab asked.
  get all() {
    return this.data.all && this.data.all.token === this.token ? this.data.all : null;
  }

  selectAllMatching() {
    this.select(() => false);
    this.component.setTriggerValue("all", (this.token = `${this.outbox.tab}/${Date.now()}`));
  }

  isSelected(image) {
    return this.all ? image.matches && image.status === "ok" : this.selected.has(image.picture_id);
  }

  select(test) {
    this.token = null;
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
    this.details.replaceChildren(...this.describe(this.data.images[index]));
    if (!this.lightbox.open) this.lightbox.showModal();
    this.draw();
  }

  describe(image) {
    const score = image.probability !== null && [`Score of ${this.data.model}`, `${percent(image.probability)} fake`];
    const fields = [score, image.tags.length && ["Tags", image.tags.join(", ")], ...image.fields].filter(Boolean);
    return [this.links(image), el("dl", {}, ...fields.flatMap(([name, value]) => [el("dt", {}, name), el("dd", {}, `${value}`)]))];
  }

  turnPage(by) {
    if (!(by < 0 ? this.back : this.next).disabled) this.component.setTriggerValue("turn", by);
  }

  decide(kind) {
    const count = this.act(kind, { seen: (this.all ?? this.data).seen, picked: this.data.picked });
    if (!count) return;
    this.say(`${number(count)} marked ${words(kind)}.`);
    this.select(() => false);
  }

  // The selection stays, for another tag or a decision, and so do the cause and the note.
  tag(kind) {
    const [tag, cause, note] = [this.tagName.value.trim(), this.cause, this.note.value];
    if (!tag) return this.say("Type a tag first.", true);
    const count = this.act(kind, { tag });
    this.annotate(cause, note);
    if (count) this.say(`${kind === "tag" ? "Put" : "Took"} “${tag}” ${kind === "tag" ? "on" : "off"} ${number(count)}.`);
  }

  // Record an action on the selection, and say how many images it has.
  act(kind, fields) {
    if (this.lightbox.open) return 0; // the selection is hidden behind another picture
    const images = this.all ? [] : this.usable.filter((image) => this.isSelected(image));
    const count = this.all?.count ?? images.length;
    if (count) this.record(kind, images, { ...fields, count, subset: this.all?.subset });
    else this.say("Select some images first.", true);
    this.refresh();
    return count;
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
    const { images, start, total, matching, tags } = this.data;
    const keys = images.map((image) => `${image.image_id}/${image.sha256}`);
    if (keys.join() !== [...this.tiles.keys()].join()) {
      if (this.root.getBoundingClientRect().top < 0) this.list.scrollIntoView();
      this.tiles = new Map(images.map((image, index) => [keys[index], this.tile(image, index)]));
      this.list.replaceChildren(...this.tiles.values());
      this.selected.clear();
      this.token = null;
      this.cursor = -1;
    }
    images.forEach((image, index) => {
      const tile = this.list.children[index];
      tile.className = `tile ${image.label ?? "none"}${index === this.cursor ? " cursor" : ""}`;
      tile.ariaSelected = this.isSelected(image);
      const state = { declared: image.label, decided: `${image.label} ✓` }[image.label_state];
      const [, label, , tagged, score] = tile.children;
      label.textContent = image.status === "ok" ? (state ?? words(image.label_state)) : "";
      tagged.textContent = image.tags.join(", ");
      score.title = `Score of ${this.data.model}`;
      score.textContent = image.probability === null ? "" : `${percent(image.probability)} fake`;
    });
    const count = this.all?.count ?? this.usable.filter((image) => this.isSelected(image)).length;
    this.everything.lastChild.textContent = `Select all ${number(total)} that match`;
    this.everything.disabled = !total;
    this.tagNames.replaceChildren(...tags.map((value) => el("option", { value })));
    this.chosen.textContent = `${number(count)} selected`;
    for (const node of [...this.deciders, ...this.taggers]) node.disabled = !count;
    const last = this.steps.at(-1);
    this.undoer.disabled = !last;
    this.undoer.title = last ? `Undo “${words(last.kind)}” on ${number(last.count)}` : "";
    this.range.textContent = matching ? `${number(start + 1)}–${number(start + matching)} of ${number(total)}` : "";
    this.back.disabled = !start;
    this.next.disabled = start + matching >= total;
  }

  tile(image, index) {
    const picture = image.status === "ok"
      ? el("img", { src: this.data.thumbnails + image.sha256, loading: "lazy", alt: image.path, draggable: false })
      : el("div.message", {}, image.status);
    if (image.width < 64) picture.style.imageRendering = "pixelated";
    const onclick = (event) => this.toggle(index, event.shiftKey);
    const ondblclick = () => this.enlarge(index);
    return el("div", { role: "option", title: image.path, onclick, ondblclick }, picture, el("span"),
      el("span.faint", {}, image.origin || image.path.split("/").at(-1)), el("span.tags"), el("span.score"));
  }
}

export default (component) => mount(Grid, component);
