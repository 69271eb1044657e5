/* global byId, make, percent, signedPoints, baseName, shorten, shareList */
/* exported Panel */

const ROWS_AT_A_TIME = 60;

/** The first `limit` of `items` in order, without sorting the many that cannot be among them. */
function firstInOrder(items, compare, limit) {
  let best = [];
  let worst = null;
  for (const item of items) {
    if (!worst || compare(item, worst) < 0) {
      best.push(item);
    }
    if (best.length === 4 * limit) {
      best = best.sort(compare).slice(0, limit);
      worst = best.at(-1);
    }
  }
  return best.sort(compare).slice(0, limit);
}

function shareColumn(title, value) {
  const cell = (share) => {
    const element = make("td", "number heat", percent(share, 1));
    element.style.setProperty("--part", percent(share, 1));
    return element;
  };
  return { title, className: "number", value, cell };
}

function changeColumn(title, value) {
  const direction = (change) => ["shrunk", "", "grown"][Math.sign(Math.round(change * 1e4)) + 1];
  const cell = (change) => make("td", `number ${direction(change)}`, signedPoints(change));
  return { title, className: "number", value, cell };
}

function textColumn(title, className, value) {
  const cell = (text) => Object.assign(make("td", className, shorten(text, 64)), { title: text });
  return { title, className, value, cell, isText: true };
}

/** The sortable table of functions, and the details of one of them. */
class Panel {
  constructor(model, onPick) {
    this.model = model;
    this.onPick = onPick;
    this.limit = ROWS_AT_A_TIME;
    this.chosen = null;
    this.filter = null;
    const changes = [
      changeColumn("Δ Self", (each) => this.change("self", each)),
      changeColumn("Δ Total", (each) => this.change("total", each)),
    ];
    this.columns = [
      ...(model.data.baseline ? changes : []),
      shareColumn("Self", ({ row }) => this.view.shown.share(this.sums.self[row])),
      shareColumn("Total", ({ row }) => this.view.shown.share(this.sums.total[row])),
      textColumn("Function", "", ({ name }) => name),
      textColumn("Module", "module", ({ module, shade }) => baseName(module) || `[${shade}]`),
    ];
    this.order = { column: this.columns[0], sign: -1 };
    for (const column of this.columns) {
      const button = make("button", "", column.title);
      button.addEventListener("click", () => this.sortBy(column));
      column.heading = byId("columns").appendChild(make("th", column.className, button));
    }
    byId("more").addEventListener("click", () => {
      this.limit *= 4;
      this.drawTable();
    });
  }

  change(field, { row }) {
    const { shown, other, showsOld } = this.view;
    const change = shown.share(this.sums[field][row]) - other.share(this.otherSums[field][row]);
    return showsOld ? -change : change;
  }

  sortBy(column) {
    const natural = column.isText ? 1 : -1;
    this.order = { column, sign: column === this.order.column ? -this.order.sign : natural };
    this.drawTable();
  }

  show(view) {
    this.view = view;
    this.sums = this.model.weighFunctions(view.shown);
    this.otherSums = view.other && this.model.weighFunctions(view.other);
    this.drawTable();
  }

  drawRow(each) {
    const cells = this.columns.map((column) => column.cell(column.value(each)));
    const row = make("tr", each === this.chosen ? "chosen" : "", ...cells);
    const pick = () => {
      const wasChosen = row.classList.contains("chosen");
      this.choose(wasChosen ? null : each);
      row.classList.toggle("chosen", !wasChosen);
      this.onPick(this.chosen);
    };
    row.tabIndex = 0;
    row.addEventListener("click", pick);
    row.addEventListener("keydown", (event) => event.key === "Enter" && pick());
    return row;
  }

  drawTable() {
    const { column, sign } = this.order;
    const { total } = this.sums;
    const present = this.model.functions.filter(
      ({ id }) => (total[id] || this.otherSums?.total[id]) && (this.filter?.[id] ?? true),
    );
    const compare = (a, b) => {
      const [left, right] = [column.value(a), column.value(b)];
      return sign * ((left > right) - (left < right)) || total[b.id] - total[a.id] || a.id - b.id;
    };
    const shown = firstInOrder(present, compare, this.limit);
    for (const each of this.columns) {
      each.heading.ariaSort = each === column ? ["descending", "", "ascending"][sign + 1] : "none";
    }
    byId("rows").replaceChildren(...shown.map((each) => this.drawRow(each)));
    byId("more").hidden = shown.length === present.length;
    [this.first] = shown;
    this.drawDetails();
  }

  choose(each) {
    this.chosen = each && this.model.functions[each.row];
    byId("rows").querySelector(".chosen")?.classList.remove("chosen");
    this.drawDetails();
  }

  drawDetails() {
    const subject = this.chosen ?? this.first;
    const { shown } = this.view;
    if (!subject) {
      byId("details").replaceChildren();
      return;
    }
    const { lines, callers, callees } = this.model.neighbours(subject.row, shown);
    const figure = (weight) => `${percent(weight, shown.whole)} (${shown.describe(weight)})`;
    const { self, total } = this.sums;
    byId("details").replaceChildren(
      make("h2", "", shorten(subject.name, 400)),
      make("p", "", `self ${figure(self[subject.row])} · total ${figure(total[subject.row])}`),
      ...shareList("Hottest lines", lines, shown.whole, 6),
      ...shareList("Called from", callers, shown.whole, 6),
      ...shareList("Calls", callees, shown.whole, 6),
    );
  }
}
