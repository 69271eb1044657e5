/* global byId, duration, themeColour, fitCanvas */
/* exported Strip */

/** Weight over time, on which a range of slots can be selected. */
class Strip {
  constructor(data, onChange) {
    this.data = data;
    this.onChange = onChange;
    this.canvas = byId("strip");
    this.count = data.slots.length;
    this.range = null;
    this.isPressed = false;
    this.weights = [];
    this.matched = null;
    byId("time").hidden = this.count < 2;
    byId("duration").textContent = duration(this.count * data.slotNs);
    this.canvas.addEventListener("pointerdown", (event) => this.press(event));
    this.canvas.addEventListener("pointermove", (event) => this.drag(event));
    this.canvas.addEventListener("pointerup", () => this.release());
    this.canvas.addEventListener("keydown", (event) => this.step(event));
    new ResizeObserver(() => this.draw()).observe(this.canvas);
  }

  clamp(slot) {
    return Math.max(0, Math.min(this.count - 1, slot));
  }

  slotAt({ offsetX }) {
    return this.clamp(Math.floor((offsetX / this.canvas.clientWidth) * this.count));
  }

  spanTo(slot) {
    this.head = slot;
    return [Math.min(this.anchor, slot), Math.max(this.anchor, slot)];
  }

  press(event) {
    this.canvas.setPointerCapture(event.pointerId);
    this.isPressed = true;
    this.anchor = this.slotAt(event);
    this.range = null;
  }

  drag(event) {
    if (this.isPressed) {
      this.range = this.spanTo(this.slotAt(event));
      this.draw();
    }
  }

  release() {
    this.isPressed = false;
    this.select(this.range);
  }

  step(event) {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (step) {
      const slot = this.range ? this.clamp(this.head + step) : 0;
      this.anchor = this.range && event.shiftKey ? this.anchor : slot;
      this.select(this.spanTo(slot));
      event.stopPropagation();
    }
  }

  select(range) {
    this.range = range;
    this.onChange();
  }

  describe() {
    if (!this.range) {
      return "Drag to select a range of time";
    }
    const { slotNs, profile } = this.data;
    const [from, to] = [this.range[0] * slotNs, (this.range[1] + 1) * slotNs];
    const clock = new Date(profile.startMs + from / 1e6).toLocaleTimeString();
    return `${duration(from)} to ${duration(to)}, from ${clock} · click to clear`;
  }

  draw() {
    const { clientWidth, clientHeight } = this.canvas;
    const context = fitCanvas(this.canvas, clientWidth, clientHeight);
    const width = clientWidth / this.count;
    const scale = (clientHeight - 3) / Math.max(1, ...this.weights);
    const [first, last] = this.range ?? [0, this.count];
    for (const [weights, colour] of [[this.weights, "--accent"], [this.matched, "--match"]]) {
      context.fillStyle = themeColour(colour);
      weights?.forEach((weight, slot) => {
        context.globalAlpha = slot >= first && slot <= last ? 0.7 : 0.2;
        context.clearRect(slot * width, clientHeight, width - 1, -weight * scale);
        context.fillRect(slot * width, clientHeight, width - 1, -weight * scale);
      });
    }
    context.globalAlpha = 1;
    if (this.range) {
      context.fillStyle = themeColour("--wash");
      context.fillRect(first * width, 0, (last - first + 1) * width, clientHeight);
    }
    byId("range").textContent = this.describe();
  }
}
