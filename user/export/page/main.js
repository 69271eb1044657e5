/* global byId, make, percent, printable, cssColour, addTo, Model, Box, Graph, Strip, Panel */

/** Text is a regular expression if it can be, and ignores case unless it has a capital. */
function matcher(text) {
  const flags = text === text.toLowerCase() ? "i" : "";
  try {
    const pattern = new RegExp(text, flags);
    return (name) => name.includes(text) || pattern.test(name);
  } catch {
    return (name) => name.includes(text);
  }
}

function fillPicker(select, everything, weights) {
  const choices = [...weights].sort((a, b) => b[1] - a[1]);
  const whole = choices.reduce((sum, [, weight]) => sum + weight, 0);
  select.replaceChildren(new Option(`${everything} (${choices.length})`, ""));
  for (const [name, weight] of choices) {
    select.add(new Option(`${name} · ${percent(weight, whole)}`, name));
  }
}

/** Holds what the user has chosen, and keeps the parts of the page in step with it. */
class Page {
  constructor(data) {
    this.model = new Model(data);
    this.isInverted = false;
    this.showsOld = false;
    this.graph = new Graph((box) => this.panel.choose(box.parent && box.function));
    this.strip = new Strip(data, () => this.weigh());
    this.panel = new Panel(this.model, (picked) => this.highlight(picked));
    this.describe(data);
    this.listen();
    this.fillPicker("process", "All processes", "process");
    this.pickProcess();
  }

  describe({ profile, baseline, shades, changeColours }) {
    const date = profile.startMs > 1e11 ? ` · ${new Date(profile.startMs).toLocaleString()}` : "";
    const used = new Set(this.model.functions.map(({ shade }) => shade));
    const legend = baseline
      ? [["larger share", changeColours[2]], ["smaller share", changeColours[0]]]
      : [...used].map((shade) => [shade, shades[shades.indexOf(shade) + 1]]);
    document.title = byId("title").textContent = printable(profile.title);
    byId("summary").textContent = baseline
      ? `Before: ${baseline.summary} · After: ${profile.summary}`
      : profile.summary + date;
    byId("sides").hidden = !baseline;
    byId("process").hidden = byId("thread").hidden = Boolean(baseline);
    for (const [name, colour] of legend) {
      const swatch = make("i", "");
      swatch.style.background = cssColour(colour);
      byId("legend").append(make("span", "", swatch, name));
    }
  }

  listen() {
    const clicks = {
      normal: () => this.invert(false),
      inverted: () => this.invert(true),
      "side-new": () => this.showOld(false),
      "side-old": () => this.showOld(true),
      reset: () => this.graph.zoomTo(this.graph.root),
      "panel-button": () => this.togglePanel(),
      theme: () => this.setDark(document.documentElement.dataset.theme !== "dark"),
      "help-button": () => byId("help").showModal(),
      help: () => byId("help").close(),
    };
    for (const [id, action] of Object.entries(clicks)) {
      byId(id).addEventListener("click", action);
    }
    byId("process").addEventListener("change", () => this.pickProcess());
    byId("thread").addEventListener("change", () => this.weigh());
    byId("search").addEventListener("input", () => this.search());
    document.addEventListener("keydown", (event) => this.press(event));
    const prefersDark = matchMedia("(prefers-color-scheme: dark)");
    prefersDark.addEventListener("change", () => this.setDark(prefersDark.matches));
    document.documentElement.dataset.theme = prefersDark.matches ? "dark" : "light";
  }

  fillPicker(id, everything, field) {
    const { entries } = this.model.data.profile;
    const process = byId("process").value;
    const weights = new Map();
    for (let at = 0; at < entries.length; at += 3) {
      const thread = this.model.threads[entries[at + 1]];
      if (!process || thread.process === process) {
        addTo(weights, thread[field], entries[at + 2]);
      }
    }
    fillPicker(byId(id), everything, weights);
  }

  pickProcess() {
    this.fillPicker("thread", "All threads", "name");
    this.weigh();
  }

  weigh() {
    const { model, showsOld } = this;
    const [process, name] = [byId("process").value, byId("thread").value];
    const unwanted = model.threads.map(
      (thread) => (process && thread.process !== process) || (name && thread.name !== name),
    );
    this.wantsThread = (thread) => !unwanted[thread];
    const [after, before] = [model.data.profile, model.data.baseline].map(
      (side) => side && model.weigh(side, this.wantsThread, this.strip.range),
    );
    const [shown, other] = showsOld ? [before, after] : [after, before];
    this.view = { model, shown, other, showsOld, isInverted: this.isInverted };
    this.strip.weights = model.weighSlots((node, thread) => this.wantsThread(thread));
    this.graph.show(Box.root(this.view), true);
    this.panel.show(this.view);
    this.mark(this.graph.matches);
  }

  /** Highlights the functions that `matches` marks, in the graph and over time. */
  mark(matches) {
    const { shown } = this.view;
    const marks = matches && this.model.spread(matches);
    const weight = marks && shown.self.reduce((sum, self, node) => sum + self * marks[node], 0);
    byId("matched").textContent = marks ? `${percent(weight, shown.whole)} matched` : "";
    this.strip.matched =
      marks && this.model.weighSlots((node, thread) => marks[node] && this.wantsThread(thread));
    this.strip.draw();
    if (matches !== this.graph.matches) {
      this.graph.matches = matches;
      this.graph.draw();
    }
  }

  search() {
    const text = byId("search").value;
    const isMatch = matcher(text);
    const { functions } = this.model;
    this.panel.filter = text ? Uint8Array.from(functions, ({ name }) => isMatch(name)) : null;
    this.panel.chosen = null;
    this.panel.drawTable();
    this.mark(this.panel.filter);
  }

  highlight(picked) {
    const isPicked = ({ row }) => row === picked.row;
    this.mark(picked ? Uint8Array.from(this.model.functions, isPicked) : this.panel.filter);
  }

  invert(isInverted) {
    this.isInverted = isInverted;
    byId("inverted").ariaPressed = isInverted;
    byId("normal").ariaPressed = !isInverted;
    this.view = { ...this.view, isInverted };
    this.graph.show(Box.root(this.view), false);
  }

  showOld(showsOld) {
    this.showsOld = showsOld && Boolean(this.model.data.baseline);
    byId("side-old").ariaPressed = this.showsOld;
    byId("side-new").ariaPressed = !this.showsOld;
    this.weigh();
  }

  togglePanel() {
    byId("panel-button").ariaPressed = byId("panel").hidden;
    byId("panel").hidden = !byId("panel").hidden;
  }

  setDark(isDark) {
    document.documentElement.dataset.theme = isDark ? "dark" : "light";
    this.graph.draw();
    this.strip.draw();
  }

  stepBack() {
    if (this.graph.matches) {
      byId("search").value = "";
      this.search();
    } else if (this.graph.zoom.parent) {
      this.graph.zoomTo(this.graph.root);
    } else {
      this.strip.select(null);
    }
    byId("scroller").focus();
  }

  press(event) {
    const { key, target } = event;
    const { graph } = this;
    const isTyping = target.matches("input, select") && key !== "Escape";
    const activatesControl = key === "Enter" && target.matches("button, tr");
    if (isTyping && key === "Enter") {
      byId("scroller").focus();
    }
    if (isTyping || activatesControl || byId("help").open) {
      return;
    }
    if (event.ctrlKey || event.metaKey ? key !== "f" : event.altKey) {
      return;
    }
    const startSearch = () => byId("search").select();
    const actions = new Map([
      ["/", startSearch],
      ["f", startSearch],
      ["Escape", () => this.stepBack()],
      ["Enter", () => graph.zoomTo(graph.cursor)],
      ["Backspace", () => graph.zoomTo(graph.zoom.parent)],
      ["0", () => graph.zoomTo(graph.root)],
      ["i", () => this.invert(!this.isInverted)],
      ["w", () => this.showOld(!this.showsOld)],
      ["t", () => this.togglePanel()],
      ["d", () => byId("theme").click()],
      ["?", () => byId("help").showModal()],
    ]);
    actions.get(key)?.();
    if (actions.has(key)) {
      event.preventDefault();
    } else if (graph.move(key)) {
      byId("scroller").focus();
      event.preventDefault();
    }
  }
}

window.page = new Page(JSON.parse(byId("data").textContent));
