// The profile's arithmetic. Nothing here recurses, because stacks can be thousands of frames deep.
"use strict";

const KINDS = ["Python", "Native", "Kernel", "Marker"];

// Numbers the distinct keys of the frames. `items` has the first frame of each, `of` each frame's number.
function groupFrames(frames, keyOf) {
  const numbers = new Map();
  const items = [];
  const of = Int32Array.from(frames, (frame) => {
    const key = keyOf(frame);
    if (!numbers.has(key)) numbers.set(key, items.push(frame) - 1);
    return numbers.get(key);
  });
  return { items, of };
}

// Stack 0 is the empty one, and a stack's number is greater than its caller's.
class Model {
  constructor(data) {
    this.data = data;
    this.frames = data.frames.map(([kind, name, file, line, firstLine, path, isState]) => ({
      kind,
      name: data.strings[name],
      file: data.strings[file],
      line,
      firstLine,
      path,
      isState,
    }));
    const functionKey = (frame) => `${frame.name}\n${frame.path}\n${frame.file}\n${frame.firstLine}`;
    this.functions = groupFrames(this.frames, functionKey);
    this.lines = groupFrames(this.frames, (frame) => `${functionKey(frame)}\n${frame.line}`);
    for (const [number, frame] of this.frames.entries()) frame.function = this.functions.of[number];

    this.count = data.stackFrames.length;
    this.frame = Int32Array.from(data.stackFrames);
    this.caller = Int32Array.from(data.stackSteps).map((step, stack) => stack - step);
    this.firstCallee = new Int32Array(this.count);
    this.nextCallee = new Int32Array(this.count);
    for (let stack = this.count - 1; stack > 0; stack--) {
      this.nextCallee[stack] = this.firstCallee[this.caller[stack]];
      this.firstCallee[this.caller[stack]] = stack;
    }
  }

  // Counts only the samples of the threads that `accept` likes.
  filter(accept) {
    this.own = new Float64Array(this.count);
    for (const { samples } of this.data.threads.filter(accept)) {
      for (let at = 0; at < samples.length; at += 2) this.own[samples[at]] += samples[at + 1];
    }
    this.total = this.own.slice();
    for (let stack = this.count - 1; stack > 0; stack--) this.total[this.caller[stack]] += this.total[stack];
    this.ticks = this.total[0];
    for (const grouping of [this.functions, this.lines]) this.addUp(grouping);
  }

  // Own and total ticks for each group. One that is on a stack several times counts once.
  // Time under a state such as [blocked] is its caller's own.
  addUp(grouping) {
    grouping.own = new Float64Array(grouping.items.length);
    grouping.total = new Float64Array(grouping.items.length);
    const { own, total } = grouping;
    const onStack = new Int32Array(grouping.items.length);
    for (let stack = this.firstCallee[0]; stack;) {
      const group = grouping.of[this.frame[stack]];
      const owner = (this.frames[this.frame[stack]].isState && this.caller[stack]) || stack;
      own[grouping.of[this.frame[owner]]] += this.own[stack];
      if (onStack[group]++ === 0) total[group] += this.total[stack];
      let next = this.firstCallee[stack];
      for (; !next && stack; stack = this.caller[stack]) {
        onStack[grouping.of[this.frame[stack]]]--;
        next = this.nextCallee[stack];
      }
      stack = next;
    }
  }

  // The ticks of the stacks that hold any of the flagged functions.
  ticksUnder(flags) {
    const covered = new Uint8Array(this.count);
    let ticks = 0;
    for (let stack = 1; stack < this.count; stack++) {
      covered[stack] = covered[this.caller[stack]] || flags[this.functions.of[this.frame[stack]]];
      if (covered[stack]) ticks += this.own[stack];
    }
    return ticks;
  }
}

// A box of the flame graph. Children are worked out when first asked for, so only what is seen costs anything.
class Box {
  constructor(view, parent, frame) {
    this.view = view;
    this.parent = parent;
    this.frame = frame;
    this.ticks = 0;
    this.parts = []; // pairs: a stack to go on from, and its ticks
  }

  static root(model, grouping, inverted) {
    const root = new Box({ model, grouping, inverted }, null, {
      kind: 3,
      name: "all",
      file: "",
      function: -1,
    });
    root.ticks = model.ticks;
    if (!inverted) root.parts.push(0, model.ticks);
    else model.own.forEach((ticks, stack) => {
      if (ticks) root.parts.push(stack, ticks);
    });
    return root;
  }

  get children() {
    this.expanded ??= this.expand();
    return this.expanded;
  }

  expand() {
    const { model, grouping, inverted } = this.view;
    const children = new Map();
    const add = (stack, onward, ticks) => {
      const group = grouping.of[model.frame[stack]];
      if (!children.has(group)) children.set(group, new Box(this.view, this, grouping.items[group]));
      const child = children.get(group);
      child.ticks += ticks;
      child.parts.push(onward, ticks);
    };
    for (let at = 0; at < this.parts.length; at += 2) {
      const stack = this.parts[at];
      if (inverted) {
        if (stack) add(stack, model.caller[stack], this.parts[at + 1]);
        continue;
      }
      for (let callee = model.firstCallee[stack]; callee; callee = model.nextCallee[callee]) {
        if (model.total[callee]) add(callee, callee, model.total[callee]);
      }
    }
    this.parts = null;
    return [...children.values()].sort((a, b) => b.ticks - a.ticks);
  }
}
