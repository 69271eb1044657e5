/* global printable, cssColour, duration */
/* exported Model, addTo */

function addTo(map, key, weight) {
  map.set(key, (map.get(key) ?? 0) + weight);
}

/** Unpacks a flat list that holds `width` numbers for each record. */
function records(list, width, build) {
  const fields = (index) => list.slice(index * width, (index + 1) * width);
  return Array.from({ length: list.length / width }, (_, index) => build(fields(index), index));
}

/** The weight of each node of the tree, for one profile and one choice of threads and time. */
class Weights {
  constructor(model, side, self) {
    const { parent } = model;
    const total = self.slice();
    const height = new Uint32Array(self.length);
    for (let node = self.length - 1; node > 0; node--) {
      if (total[node]) {
        total[parent[node]] += total[node];
        height[parent[node]] = Math.max(height[parent[node]], height[node] + 1);
      }
    }
    Object.assign(this, { side, self, total, height, whole: total[0] });
  }

  share(weight) {
    return this.whole ? weight / this.whole : 0;
  }

  describe(weight) {
    const { unitIsSample, unitNs } = this.side;
    const samples = `${weight.toLocaleString("en")} sample${weight === 1 ? "" : "s"}`;
    const time = duration(weight * unitNs);
    return [unitIsSample && samples, unitNs && time].filter(Boolean).join(", ");
  }
}

/**
 * The profile as a tree of sites, a site being one line of one function. Node 0 is the root, and
 * a parent precedes its children, so one pass over an array does the work of a recursion.
 */
class Model {
  constructor(data) {
    const text = data.strings.map(printable);
    this.data = data;
    this.functions = records(data.functions, 4, ([name, module, shade, colour], id) => ({
      id,
      name: text[name],
      module: text[module],
      shade: data.shades[2 * shade],
      colour: cssColour(colour),
    }));
    this.sites = records(data.sites, 3, ([id, file, line]) => ({
      function: this.functions[id],
      file: text[file],
      line,
    }));
    this.threads = records(data.threads, 5, ([pid, process, container, tid, name]) => ({
      process: `${text[process]} [${pid}] ${text[container].slice(0, 12)}`.trim(),
      name: `${text[name]} [${tid}]`.trim(),
    }));
    this.buildTree(data.nodes);
    this.groupFunctions();
  }

  buildTree(nodes) {
    const count = nodes.length / 2 + 1;
    for (const field of ["parent", "site", "functionId", "depth", "firstChild", "nextSibling"]) {
      this[field] = new Uint32Array(count);
    }
    for (let node = 1; node < count; node++) {
      const parent = node - nodes[2 * node - 2];
      this.parent[node] = parent;
      this.site[node] = nodes[2 * node - 1];
      this.functionId[node] = this.data.sites[3 * this.site[node]];
      this.depth[node] = this.depth[parent] + 1;
      this.nextSibling[node] = this.firstChild[parent];
      this.firstChild[parent] = node;
    }
  }

  /** In the table, a function is one row whether or not it was inlined. */
  groupFunctions() {
    const rows = new Map();
    const fields = this.data.functions;
    for (const each of this.functions) {
      const key = fields[4 * each.id + 1] * this.data.strings.length + fields[4 * each.id];
      if (!rows.has(key)) {
        rows.set(key, each.id);
      }
      each.row = rows.get(key);
    }
    this.isOutermost = this.findOutermost((node) => this.functionAt(node).row);
  }

  /** Marks the nodes with no ancestor of the same key, so that recursion counts once. */
  findOutermost(keyOf) {
    const open = new Uint32Array(this.sites.length);
    const marks = new Uint8Array(this.parent.length);
    for (let node = this.firstChild[0]; node; ) {
      marks[node] = open[keyOf(node)]++ === 0;
      let next = this.firstChild[node];
      for (; !next && node; node = this.parent[node]) {
        open[keyOf(node)]--;
        next = this.nextSibling[node];
      }
      node = next;
    }
    return marks;
  }

  functionAt(node) {
    return this.functions[this.functionId[node]];
  }

  placeOf(node) {
    const { file, line } = this.sites[this.site[node]];
    const parts = file.split("/");
    const path = parts.length > 4 ? `…/${parts.slice(-3).join("/")}` : file;
    return line ? `${path}:${line}` : path;
  }

  /** `range` is the first and last slot of time, or null for all of it. */
  weigh(side, wantsThread, range) {
    const { entries } = side;
    const self = new Float64Array(this.parent.length);
    const add = (entry, weight) => {
      self[entries[3 * entry]] += wantsThread(entries[3 * entry + 1]) ? weight : 0;
    };
    if (range) {
      for (const cells of this.data.slots.slice(range[0], range[1] + 1)) {
        for (let at = 0; at < cells.length; at += 2) {
          add(cells[at], cells[at + 1]);
        }
      }
    } else {
      for (let entry = 0; 3 * entry < entries.length; entry++) {
        add(entry, entries[3 * entry + 2]);
      }
    }
    return new Weights(this, side, self);
  }

  /** The weight in each slot of time of the entries for which `wants(node, thread)` holds. */
  weighSlots(wants) {
    const { entries } = this.data.profile;
    return this.data.slots.map((cells) => {
      let sum = 0;
      for (let at = 0; at < cells.length; at += 2) {
        sum += wants(entries[3 * cells[at]], entries[3 * cells[at] + 1]) ? cells[at + 1] : 0;
      }
      return sum;
    });
  }

  /** Self and total weight, by row of the table. */
  weighFunctions(weights) {
    const self = new Float64Array(this.functions.length);
    const total = new Float64Array(this.functions.length);
    for (let node = 1; node < this.parent.length; node++) {
      const { row } = this.functionAt(node);
      self[row] += weights.self[node];
      total[row] += this.isOutermost[node] ? weights.total[node] : 0;
    }
    return { self, total };
  }

  /** The lines, callers and callees of one row of the table. */
  neighbours(row, weights) {
    const found = { lines: new Map(), callers: new Map(), callees: new Map() };
    const isOurs = (node) => node > 0 && this.functionAt(node).row === row;
    this.isOutermostSite ??= this.findOutermost((node) => this.site[node]);
    for (let node = 1; node < this.parent.length; node++) {
      const parent = this.parent[node];
      const weight = weights.total[node];
      if (isOurs(node) && this.isOutermostSite[node] && this.placeOf(node)) {
        addTo(found.lines, this.placeOf(node), weight);
      }
      if (isOurs(node) && parent && this.isOutermost[node]) {
        addTo(found.callers, this.functionAt(parent).name, weight);
      }
      if (isOurs(parent) && this.isOutermost[node]) {
        addTo(found.callees, this.functionAt(node).name, weight);
      }
    }
    return found;
  }

  /** Marks the nodes whose stacks hold a function that is marked in `matches`. */
  spread(matches) {
    const marks = new Uint8Array(this.parent.length);
    for (let node = 1; node < marks.length; node++) {
      marks[node] = marks[this.parent[node]] | matches[this.functionId[node]];
    }
    return marks;
  }
}
