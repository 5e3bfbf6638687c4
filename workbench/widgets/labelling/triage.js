// One image at a time. The server sends cards ahead, so a key press shows the next without waiting for it.

const AHEAD = 4; // originals kept decoded; one of 24 megapixels takes 100 MB
const SETTLE_MS = 700; // for the eye to catch up when a picture changes without a key press
const RELOAD_MS = 500;

class Triage extends LabellingComponent {
  build() {
    document.activeElement?.blur(); // the box for the reviewer's name must not swallow the first keys
    this.pictures = new Map();
    this.viewer = new Viewer();
    this.bar = el("progress");
    this.progress = el("span.progress");
    this.about = el("span.about.faint");
    this.details = el("aside");
    this.skipper = button("Skip", "S", () => this.decide("skip"));
    this.root.classList.add("triage");
    this.root.append(
      el("div", {}, el("div.row.status", {}, this.progress, this.about, this.saved), this.bar),
      el("div.work", {}, this.viewer.node, this.details),
      el("div.row", {}, ...this.deciders, this.skipper, this.undoer, this.note,
        button("Zoom", "Z", () => this.viewer.cycle()), button("Evidence", "E", () => this.examine())),
      el("div.row", {}, ...this.causes),
      this.notice,
    );
  }

  // The controls above differ in height from page to page, and the buttons must stay on the screen.
  retry() {
    super.retry();
    const scrolled = document.querySelector("[data-testid=stMain]").scrollTop;
    this.root.style.setProperty("--top", `${Math.round(this.root.getBoundingClientRect().top + scrolled)}px`);
  }

  keys() {
    return {
      s: () => this.decide("skip"),
      arrowright: () => this.decide("skip"),
      arrowleft: () => this.undo(),
      z: () => this.viewer.cycle(),
      e: () => this.examine(),
    };
  }

  // The server's last view, with the actions that it has not yet acknowledged applied to it.
  view() {
    let { claimed, steps, done, left, skipped } = this.data.view;
    const tally = (kind, change) => {
      left -= change;
      kind === "skip" ? (skipped += change) : (done += change);
    };
    for (const action of this.outbox.actions.filter((action) => action.queue === this.data.queue)) {
      const others = claimed.filter((card) => card.picture_id !== action.card.picture_id);
      const step = steps.find(([{ id }]) => id === (action.target ?? action.id));
      if (action.kind === "undo" && step) {
        [claimed, steps] = [[action.card, ...others], steps.filter((other) => other !== step)];
        tally(step[0].kind, -1);
      } else if (action.kind !== "undo" && !step) {
        [claimed, steps] = [others, [...steps, [action, action.card]]];
        tally(action.kind, 1);
      }
    }
    return { claimed, steps, done, left: Math.max(left, claimed.length), skipped };
  }

  decide(kind) {
    const card = this.painted;
    if (!card || (this.allowed && !this.allowed.includes(kind))) {
      return this.say(`No picture was on screen yet, so “${words(kind)}” was not recorded.`, true);
    }
    const why = [this.cause, this.note.value.trim()].filter(Boolean).join("; ");
    if (kind === "skip") this.keepDraft(card);
    else localStorage.removeItem(this.draftKey(card));
    this.record(kind, [card], { card, seen: card.seen, picked: card.picked });
    this.say(kind === "skip" ? "Skipped the last image." : `Last image: ${words(kind)}${why && ` (${why})`}.`);
    this.advance();
  }

  undo() {
    const [step, card] = this.view().steps.at(-1) ?? [];
    if (!step) return this.say("There is nothing to undo.");
    if (this.front) this.keepDraft(this.front);
    this.record("undo", [card], { card, target: step.id });
    this.annotate(step.cause, step.note);
    this.say(`Undid “${words(step.kind)}” on this image.`);
    this.advance();
  }

  advance() {
    this.front = undefined;
    this.refresh();
  }

  examine() {
    const card = this.painted;
    if (card) this.component.setTriggerValue("examine", { sha256: card.sha256, blind: card.blind });
  }

  draw() {
    const view = this.view();
    const { claimed, steps, done, left, skipped } = view;
    const passed = skipped ? `, ${number(skipped)} skipped` : "";
    this.progress.textContent = `${number(done)} done, ${number(left)} left${passed}`;
    this.about.textContent = this.data.about;
    Object.assign(this.bar, { max: done + left + skipped || 1, value: done });
    this.undoer.disabled = !steps.length;
    for (const node of [...this.deciders, this.skipper]) node.disabled = !claimed.length;
    const near = [...claimed.slice(0, AHEAD), ...steps.slice(-1).map(([, card]) => card)];
    this.pictures = new Map(near.map(({ sha256 }) => [sha256, this.pictures.get(sha256) ?? this.load(sha256)]));
    if (claimed.length && claimed[0].sha256 === this.front?.sha256) return;

    const unasked = Boolean(this.front);
    if (unasked) {
      this.keepDraft(this.front);
      this.annotate(null, "");
    }
    const card = (this.front = claimed[0]);
    this.setPainted(null);
    this.details.replaceChildren(...(card ? this.describe(card).filter(Boolean) : []));
    if (!card) return this.finish(view);
    const draft = JSON.parse(localStorage.getItem(this.draftKey(card)));
    if (draft) this.annotate(draft.cause, draft.note);
    if (!this.pictures.get(card.sha256).ready) this.viewer.tell("Loading…");
    this.paint(card, unasked ? SETTLE_MS : 0);
  }

  // Keys count from the end of the frame that paints a picture, never for one that nobody has seen.
  async paint(card, settle) {
    const current = () => this.host && this.front === card && this.painting === task;
    const task = (this.painting = {});
    const picture = this.pictures.get(card.sha256);
    if (!picture.ready) await picture.loading;
    const loaded = picture.image.naturalWidth > 0;
    // Only the server can say that a file has gone. Any other failure may pass, so it is tried again.
    const gone = !loaded && (await fetch(picture.image.src).catch(() => null))?.status === 404;
    if (!current()) return;
    this.allowed = loaded ? null : gone ? ["skip", "exclude"] : ["skip"];
    if (loaded) {
      this.setPainted(null);
      this.viewer.show(picture.image);
    } else if (gone) {
      this.viewer.tell("This image did not load: its file has changed or gone. Skip or exclude it.");
    } else {
      this.viewer.tell("The server has not sent this image yet. Trying again…");
      setTimeout(() => {
        if (!current()) return;
        this.pictures.set(card.sha256, this.load(card.sha256));
        this.paint(card, SETTLE_MS);
      }, RELOAD_MS);
    }
    requestAnimationFrame(() => setTimeout(() => current() && this.setPainted(card), loaded ? settle : 0));
  }

  // A cause and a note wait in the browser for an image that is left without a decision.
  keepDraft(card) {
    const draft = { cause: this.cause, note: this.note.value.trim() };
    if (draft.cause || draft.note) localStorage.setItem(this.draftKey(card), JSON.stringify(draft));
    else localStorage.removeItem(this.draftKey(card));
  }

  draftKey(card) {
    return `fauxlens/drafts/${this.data.owner}/${card.sha256}`;
  }

  setPainted(card) {
    this.painted = card;
    this.root.dataset.painted = card?.sha256 ?? "";
  }

  load(sha256) {
    const picture = { image: el("img", { src: this.data.originals + sha256, alt: "The image to review" }) };
    picture.loading = picture.image.decode().catch(() => {}).then(() => (picture.ready = true));
    return picture;
  }

  finish({ done, left, skipped }) {
    if (left && this.outbox.actions.length) return this.viewer.tell("Loading…");
    const again = (label, what) => button(label, null, () => this.component.setTriggerValue("again", what));
    let text = done || skipped ? `That was the last one: ${number(done)} done.` : "Nothing is waiting in this queue.";
    if (left) text = `The last ${number(left)} are open in another reviewer's tab.`;
    const revisit = skipped && again(`Go back to the ${number(skipped)} skipped`, "skipped");
    this.viewer.tell(el("p", {}, text), el("div.row", {}, revisit, again("Look for more", "more")));
  }

  describe(card) {
    const aside = (title, text) => el("p.decision", {}, el("b", {}, title), text);
    if (!card.path) return [aside("Second review. ", "The first decision, the label and the score are hidden.")];
    const hidden = card.blind ? " Its score is hidden." : "";
    const call = card.probability >= card.threshold ? "fake" : "real";
    const chip = (title, label, text) =>
      el("div", {}, el("div.faint", {}, title), el(`div.chip.${label ?? "none"}`, {}, text));
    const facts = Object.entries(card.facts).flatMap(([name, text]) => [el("dt", {}, name), el("dd", {}, text)]);
    return [
      el("div.chips", {}, chip("Label", card.label, card.label ?? "none"),
        card.probability !== null && chip(`Model says ${call}`, call, `${percent(card.probability)} fake`)),
      card.picked === "random" && aside("Spot check. ", `Picked at random, to keep measured scores honest.${hidden}`),
      card.score_note && el("p.faint", {}, card.score_note),
      ...card.decisions.map((text) => el("p.decision", {}, text)),
      el("dl", {}, ...facts),
      el("p.path.faint", {}, card.path),
      !card.blind && this.links(card),
      this.relatives("Duplicates", card.duplicates),
      this.relatives("Nearest training images", card.nearest),
    ];
  }

  relatives(title, images) {
    const figure = ({ sha256, path, label, origin }) =>
      el(`a.${label ?? "none"}`, { href: this.data.originals + sha256, target: "_blank", title: path },
        el("img", { src: this.data.thumbnails + sha256, alt: path }),
        el("span", {}, label ?? "no label"), el("span.faint", {}, origin));
    return images.length && el("div", {}, el("h4", {}, title), el("div.relatives", {}, ...images.map(figure)));
  }
}

export default (component) => mount(Triage, component);
