/* global byId, make, percent, signedPoints, shorten, cssColour, themeColour, fitCanvas,
   shareList */
/* exported Graph */

const ROW_HEIGHT = 19;
const NARROWEST_BOX = 1;
const BOX_TEXT_COLOUR = "#1b1f27";

/** A change of share below this is never painted at full strength. */
const LEAST_FULL_CHANGE = 0.05;

function blend(from, to, part) {
  const channel = (shift) =>
    Math.round(((from >> shift) & 255) * (1 - part) + ((to >> shift) & 255) * part) << shift;
  return cssColour(channel(16) | channel(8) | channel(0));
}

/** Draws the rows of boxes that are in sight, and lets mouse and keyboard move among them. */
class Graph {
  constructor(onChoice) {
    this.onChoice = onChoice;
    this.scroller = byId("scroller");
    this.canvas = byId("graph");
    this.matches = null;
    this.cursor = null;
    this.placed = [];
    this.scroller.addEventListener("scroll", () => this.draw());
    this.canvas.addEventListener("mousemove", (event) => this.hover(this.boxAt(event), event));
    this.canvas.addEventListener("mouseleave", () => this.hover(null));
    this.canvas.addEventListener("click", (event) => this.zoomTo(this.boxAt(event)));
    new ResizeObserver(() => this.zoom && this.draw()).observe(this.scroller);
  }

  show(root, keepsZoom) {
    this.root = root;
    this.cursor = null;
    this.setZoom(keepsZoom && this.zoom ? this.zoom.findUnder(root) : root);
  }

  setZoom(box) {
    this.zoom = box;
    byId("extent").style.height = `${box.rows * ROW_HEIGHT}px`;
    byId("reset").disabled = !box.parent;
    this.hover(null);
    this.reveal(box);
    this.draw();
  }

  zoomTo(box) {
    if (box) {
      this.cursor = box;
      this.setZoom(box);
      this.onChoice(box);
    }
  }

  reveal(box) {
    const { scrollTop, clientHeight } = this.scroller;
    const top = box.depth * ROW_HEIGHT;
    if (top < scrollTop || top + 2 * ROW_HEIGHT > scrollTop + clientHeight) {
      this.scroller.scrollTop = top - clientHeight / 3;
    }
  }

  /** Moves the keyboard's cursor. Returns whether `key` is one that does so. */
  move(key) {
    const from = this.cursor ?? this.zoom;
    const beside = (step) => {
      const row = this.placed.filter(({ box }) => box.depth === from.depth);
      row.sort((a, b) => a.x - b.x);
      return row[row.findIndex(({ box }) => box === from) + step]?.box;
    };
    const moves = {
      ArrowDown: () => from.children[0],
      ArrowUp: () => from.parent,
      ArrowLeft: () => beside(-1),
      ArrowRight: () => beside(1),
    };
    if (!Object.hasOwn(moves, key)) {
      return false;
    }
    this.cursor = moves[key]() ?? from;
    if (this.cursor.depth < this.zoom.depth) {
      this.setZoom(this.cursor);
    }
    this.reveal(this.cursor);
    this.hover(null);
    this.draw();
    this.onChoice(this.cursor);
    return true;
  }

  /** Finds the boxes in sight. Those too narrow to draw become one sliver after their siblings. */
  place(width, firstRow, lastRow) {
    const scale = width / this.zoom.weight;
    const placed = [];
    const slivers = [];
    for (let box = this.zoom.parent; box && box.depth >= firstRow; box = box.parent) {
      placed.push({ box, x: 0, width });
    }
    for (const pending = this.zoom.weight ? [this.zoom] : []; pending.length; ) {
      const box = pending.pop();
      const x = (box.offset - this.zoom.offset) * scale;
      if (box.depth >= firstRow) {
        placed.push({ box, x, width: box.weight * scale });
      }
      for (const child of box.depth < lastRow ? box.children : []) {
        if (child.weight * scale < NARROWEST_BOX) {
          const last = box.children.at(-1);
          const rest = (last.offset + last.weight - child.offset) * scale;
          slivers.push({ box: child, x: (child.offset - this.zoom.offset) * scale, width: rest });
          break;
        }
        pending.push(child);
      }
    }
    return { placed, slivers };
  }

  painter() {
    const { other, model } = this.root.view;
    const [shrunk, unchanged, grown] = model.data.changeColours;
    if (!other) {
      return (box) => box.function.colour ?? cssColour(unchanged);
    }
    const changeOf = ({ shares: [before, after] }) => after - before;
    const larger = (most, { box }) => Math.max(most, Math.abs(changeOf(box)));
    const full = this.placed.reduce(larger, LEAST_FULL_CHANGE);
    return (box) =>
      blend(unchanged, changeOf(box) > 0 ? grown : shrunk, Math.abs(changeOf(box)) / full);
  }

  draw() {
    const { clientWidth, clientHeight, scrollTop } = this.scroller;
    const height = Math.min(clientHeight, byId("extent").offsetHeight);
    const context = fitCanvas(this.canvas, clientWidth, height);
    const rowAt = (y) => Math.floor(y / ROW_HEIGHT);
    const rows = [rowAt(scrollTop), rowAt(scrollTop + height)];
    const { placed, slivers } = this.place(clientWidth, ...rows);
    const topOf = (box) => box.depth * ROW_HEIGHT - scrollTop;
    this.placed = placed;
    this.canvas.style.height = `${height}px`;
    context.font = getComputedStyle(this.canvas).font;
    context.fillStyle = themeColour("--line");
    for (const { box, x, width } of slivers) {
      context.fillRect(x, topOf(box), width, ROW_HEIGHT - 1);
    }

    const colourOf = this.painter();
    const matchColour = themeColour("--match");
    const pageTextColour = themeColour("--text");
    const characterWidth = context.measureText("m").width;
    for (const { box, x, width } of placed) {
      const isMatch = this.matches?.[box.function.id];
      const isFaded = box.depth < this.zoom.depth || (this.matches && !isMatch);
      const room = Math.floor((width - 7) / characterWidth);
      context.globalAlpha = isFaded ? 0.38 : 1;
      context.fillStyle = isMatch ? matchColour : colourOf(box);
      context.fillRect(x, topOf(box), width > 3 ? width - 1 : width, ROW_HEIGHT - 1);
      context.globalAlpha = 1;
      if (room >= 3) {
        context.fillStyle = isFaded ? pageTextColour : BOX_TEXT_COLOUR;
        context.fillText(shorten(box.function.name, room), x + 4, topOf(box) + 13, width - 7);
      }
    }

    const marked = placed.find(({ box }) => box === this.cursor);
    if (marked) {
      context.strokeStyle = pageTextColour;
      context.lineWidth = 1.5;
      context.strokeRect(marked.x + 1, topOf(marked.box) + 1, marked.width - 3, ROW_HEIGHT - 3);
    }
  }

  boxAt({ offsetX, offsetY }) {
    const depth = Math.floor((offsetY + this.scroller.scrollTop) / ROW_HEIGHT);
    const isHit = ({ box, x, width }) => box.depth === depth && offsetX >= x && offsetX < x + width;
    return this.placed.find(isHit)?.box;
  }

  static figures(box) {
    const { shown, other, isInverted } = box.view;
    const figures = [`${percent(box.weight, shown.whole)} (${shown.describe(box.weight)})`];
    if (!isInverted && box.parent) {
      figures.push(`self ${percent(box.selfWeight, shown.whole)}`);
    }
    if (other) {
      const [before, after] = box.shares;
      const change = signedPoints(after - before);
      figures.push(`${percent(before, 1)} → ${percent(after, 1)} (${change})`);
    }
    return figures.join(" · ");
  }

  /** Describes `box` beside the pointer, or with no box, the cursor's in the status line. */
  hover(box, pointer) {
    const tooltip = byId("tooltip");
    const subject = box ?? this.cursor ?? this.zoom;
    byId("status").textContent = subject.weight
      ? `${shorten(subject.function.name, 100)} · ${Graph.figures(subject)}`
      : "No samples in this selection";
    this.canvas.style.cursor = box ? "pointer" : "";
    tooltip.hidden = !box;
    if (!box) {
      return;
    }
    tooltip.replaceChildren(
      make("h2", "", shorten(box.function.name, 600)),
      make("p", "", [box.function.shade, box.function.module].filter(Boolean).join(" · ")),
      make("div", "", Graph.figures(box)),
      ...shareList("Lines", box.lines, box.view.shown.whole, 5),
    );
    const { offsetWidth, offsetHeight } = tooltip;
    const fitsBelow = pointer.clientY + offsetHeight + 24 < innerHeight;
    tooltip.style.left = `${Math.min(pointer.clientX + 14, innerWidth - offsetWidth - 8)}px`;
    tooltip.style.top = `${pointer.clientY + (fitsBelow ? 18 : -offsetHeight - 10)}px`;
  }
}
