// An original on screen: fitted, pixel for pixel, or magnified. It is never smoothed when enlarged.

class Viewer {
  constructor() {
    this.zoom = 0; // 0 fits; otherwise screen pixels to each of the image's
    this.badge = el("span.badge");
    this.node = el("div.viewer", { onclick: () => this.cycle(), onmousemove: (event) => this.pan(event) });
    new ResizeObserver(() => this.place()).observe(this.node);
  }

  show(image) {
    this.image = image;
    this.focus = [0.5, 0.5];
    this.node.replaceChildren(image, this.badge);
    this.place();
  }

  tell(...parts) {
    this.image = null;
    this.node.replaceChildren(el("div.message", {}, ...parts));
  }

  scale(zoom) {
    const { clientWidth, clientHeight } = this.node;
    const { naturalWidth, naturalHeight } = this.image;
    const room = devicePixelRatio * Math.min(clientWidth / naturalWidth, clientHeight / naturalHeight);
    return zoom || (room >= 1 ? Math.min(Math.floor(room), 8 * Math.ceil(devicePixelRatio)) : room);
  }

  cycle() {
    if (!this.image) return;
    this.zoom = [1, 2, 4].find((zoom) => zoom > this.zoom && zoom !== this.scale(0)) ?? 0;
    this.place();
  }

  pan(event) {
    const box = this.node.getBoundingClientRect();
    const along = (offset, length) => Math.min(1, Math.max(0, (1.2 * offset) / length - 0.1));
    this.focus = [along(event.clientX - box.left, box.width), along(event.clientY - box.top, box.height)];
    this.place();
  }

  place() {
    if (!this.image) return;
    const scale = this.scale(this.zoom);
    const [width, height] = [this.image.naturalWidth, this.image.naturalHeight].map(
      (side) => (side * scale) / devicePixelRatio,
    );
    const spare = [this.node.clientWidth - width, this.node.clientHeight - height];
    const [left, top] = spare.map((gap, axis) => Math.round(gap * (gap < 0 ? this.focus[axis] : 0.5)));
    this.image.style.cssText = `left: ${left}px; top: ${top}px; width: ${width}px; height: ${height}px;
      image-rendering: ${scale >= 1 ? "pixelated" : "auto"}`;
    const cropped = Math.min(...spare) < -1 ? ", part only: move the mouse" : "";
    this.badge.textContent = (scale >= 1 ? `${scale}:1` : `${Math.round(100 * scale)}%`) + cropped;
  }
}
