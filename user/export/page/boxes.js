/* global addTo */
/* exported Box */

/**
 * One box of the graph: the nodes that share a path of functions. Children are worked out only
 * when they are wanted, so the cost of a view follows what is on screen, not the profile's size.
 *
 * Top down, a node brings its total weight. Inverted, it stands for one stack on its way to the
 * root and brings the self weight of `leaves[i]`, where that stack ends.
 */
class Box {
  /** `view` holds the model, `isInverted`, the `shown` weights and perhaps the `other` side's. */
  constructor(view, parent, shownFunction) {
    this.view = view;
    this.parent = parent;
    this.function = shownFunction;
    this.depth = parent ? parent.depth + 1 : 0;
    this.nodes = [];
    this.leaves = view.isInverted ? [] : this.nodes;
    this.weight = 0;
    this.otherWeight = 0;
    this.offset = 0;
    this.knownChildren = null;
  }

  static root(view) {
    const root = new Box(view, null, { id: -1, name: "all", module: "", shade: "" });
    root.nodes.push(0);
    root.weight = view.shown.whole;
    root.otherWeight = view.other?.whole ?? 0;
    return root;
  }

  weightOf(leaf, weights) {
    return (this.view.isInverted ? weights?.self[leaf] : weights?.total[leaf]) ?? 0;
  }

  forEachStep(visit) {
    const { parent, firstChild, nextSibling } = this.view.model;
    if (!this.view.isInverted) {
      for (const node of this.nodes) {
        for (let child = firstChild[node]; child; child = nextSibling[child]) {
          visit(child, child);
        }
      }
    } else if (this.parent) {
      this.nodes.forEach((node, i) => parent[node] && visit(parent[node], this.leaves[i]));
    } else {
      parent.forEach((_, node) => node && visit(node, node));
    }
  }

  /** The heaviest comes first. */
  get children() {
    if (this.knownChildren) {
      return this.knownChildren;
    }
    const { model, shown, other, isInverted } = this.view;
    const byFunction = new Map();
    this.forEachStep((node, leaf) => {
      const weight = this.weightOf(leaf, shown);
      const otherWeight = this.weightOf(leaf, other);
      if (!weight && !otherWeight) {
        return;
      }
      let child = byFunction.get(model.functionId[node]);
      if (!child) {
        child = new Box(this.view, this, model.functionAt(node));
        byFunction.set(model.functionId[node], child);
      }
      child.nodes.push(node);
      if (isInverted) {
        child.leaves.push(leaf);
      }
      child.weight += weight;
      child.otherWeight += otherWeight;
    });
    this.knownChildren = [...byFunction.values()].filter((child) => child.weight);
    this.knownChildren.sort((a, b) => b.weight - a.weight || a.function.id - b.function.id);
    let { offset } = this;
    for (const child of this.knownChildren) {
      child.offset = offset;
      offset += child.weight;
    }
    return this.knownChildren;
  }

  get selfWeight() {
    return this.children.reduce((left, child) => left - child.weight, this.weight);
  }

  /** The rows that the graph needs when it is zoomed in on this box. */
  get rows() {
    const { model, shown, isInverted } = this.view;
    const below = (node) => (isInverted && node ? model.depth[node] - 1 : shown.height[node]);
    return this.depth + 1 + this.nodes.reduce((most, node) => Math.max(most, below(node)), 0);
  }

  /** The shares in the old and the new profile of a comparison. */
  get shares() {
    const { shown, other, showsOld } = this.view;
    const pair = [other.share(this.otherWeight), shown.share(this.weight)];
    return showsOld ? pair.reverse() : pair;
  }

  get lines() {
    const { model, shown } = this.view;
    const weights = new Map();
    const examples = new Map();
    this.nodes.forEach((node, i) => {
      if (node) {
        examples.set(model.site[node], node);
        addTo(weights, model.site[node], this.weightOf(this.leaves[i], shown));
      }
    });
    const lines = [...weights].map(([site, weight]) => [model.placeOf(examples.get(site)), weight]);
    return lines.filter(([place]) => place);
  }

  /** The box under another root that is nearest to being this one. */
  findUnder(root) {
    const path = [];
    for (let box = this; box.parent; box = box.parent) {
      path.push(box.function);
    }
    let found = root;
    for (const wanted of path.reverse()) {
      const next = found.children.find((child) => child.function === wanted);
      if (!next) {
        break;
      }
      found = next;
    }
    return found;
  }
}
