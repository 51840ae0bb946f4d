// The flame graph. The canvas covers only the rows in view, however tall the graph is.
"use strict";

const ROW_HEIGHT = 20;
const TOP_MARGIN = 6;
const NARROWEST_BOX = 0.5;
const FRAME_FONT = '12px ui-monospace, Menlo, Consolas, "DejaVu Sans Mono", monospace';
// For each kind of frame: the first hue, the range of hues, and the saturation.
const HUES = [
  [12, 36, 88],
  [196, 24, 72],
  [96, 50, 46],
  [225, 10, 12],
];

function colourOf(kind, part, tone) {
  const [first, range, saturation] = HUES[kind];
  return `hsl(${first + range * part} ${saturation}% ${tone})`;
}

function shadeOf(frame) {
  if (frame.shade === undefined) {
    let hash = 7;
    for (const character of frame.name) hash = Math.imul(hash ^ character.codePointAt(0), 0x01000193);
    frame.shade = ((hash >>> 8) % 64) / 63;
  }
  return frame.shade;
}

class Flame {
  // `events` has labelOf(frame), onZoom(box), and onHover(box or undefined, event).
  constructor(pane, events) {
    this.pane = pane;
    this.canvas = pane.querySelector("canvas");
    this.events = events;
    this.rows = [];
    this.matches = null;
    this.chosen = undefined;
    pane.addEventListener("scroll", () => this.paint());
    this.canvas.addEventListener("mouseleave", (event) => events.onHover(undefined, event));
    this.canvas.addEventListener("mousemove", (event) => {
      const box = this.boxAt(event);
      this.canvas.style.cursor = box ? "pointer" : "";
      events.onHover(box, event);
    });
    this.canvas.addEventListener("click", (event) => {
      const box = this.boxAt(event);
      if (box) this.zoom(box);
    });
    new ResizeObserver(() => requestAnimationFrame(() => this.layOut())).observe(pane);
  }

  show(root) {
    this.root = root;
    this.zoom(root);
  }

  zoom(box) {
    this.focus = box;
    this.events.onZoom(box);
    this.layOut();
  }

  layOut() {
    const width = this.canvas.clientWidth;
    const scale = width / this.focus.ticks;
    const above = [];
    for (let box = this.focus.parent; box; box = box.parent)
      above.push([{ box, x: 0, width, isAbove: true }]);
    this.rows = above.reverse();
    for (let row = this.focus.ticks ? [{ box: this.focus, x: 0, width }] : []; row.length;) {
      this.rows.push(row);
      const below = [];
      for (let { box, x } of row) {
        for (const child of box.children) {
          if (child.ticks * scale < NARROWEST_BOX) break;
          below.push({ box: child, x, width: child.ticks * scale });
          x += child.ticks * scale;
        }
      }
      row = below;
    }
    // The pane keeps its size while zoomed in, so that the tables below it stay put.
    const height = Math.max(this.rows.length, 2) * ROW_HEIGHT + 2 * TOP_MARGIN;
    if (this.focus === this.root) this.rootHeight = Math.min(height, innerHeight);
    this.canvas.parentNode.style.height = `${Math.max(height, this.rootHeight)}px`;
    this.paint();
  }

  boxAt(event) {
    const row = this.rows[Math.floor((event.offsetY + this.pane.scrollTop - TOP_MARGIN) / ROW_HEIGHT)];
    return row?.find(({ x, width }) => x <= event.offsetX && event.offsetX < x + width)?.box;
  }

  paint() {
    const { canvas, pane } = this;
    canvas.style.height = `${pane.clientHeight}px`;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = pane.clientHeight * devicePixelRatio;
    const style = getComputedStyle(canvas);
    const [tone, frameInk, ink, faint, muted] = ["tone", "frame-ink", "ink", "faint", "muted"].map((name) =>
      style.getPropertyValue(`--${name}`),
    );
    const context = canvas.getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = FRAME_FONT;
    context.strokeStyle = ink;
    context.fillStyle = faint;
    if (!this.rows.length) context.fillText("No samples.", 8, 28);
    const first = Math.max(Math.floor(pane.scrollTop / ROW_HEIGHT) - 1, 0);
    this.rows.slice(first, first + pane.clientHeight / ROW_HEIGHT + 3).forEach((row, offset) => {
      const y = TOP_MARGIN + (first + offset) * ROW_HEIGHT - pane.scrollTop;
      for (const {
        box: { frame },
        x,
        width,
        isAbove,
      } of row) {
        const isMuted = this.matches ? !this.matches[frame.function] : isAbove;
        context.fillStyle = isMuted ? muted : colourOf(frame.kind, shadeOf(frame), tone);
        context.fillRect(x, y, width > 2 ? width - 1 : width, ROW_HEIGHT - 1);
        if (frame.function === this.chosen && width > 3)
          context.strokeRect(x + 0.5, y + 0.5, width - 2, ROW_HEIGHT - 2);
        context.fillStyle = isMuted ? faint : frameInk;
        if (width > 28)
          context.fillText(this.fit(context, this.events.labelOf(frame), width - 8), x + 4, y + 14);
      }
    });
  }

  fit(context, label, room) {
    const width = context.measureText(label).width;
    if (width <= room) return label;
    const characters = [...label];
    return `${characters.slice(0, Math.max((characters.length * room) / width - 1, 0)).join("")}\u2026`;
  }
}
