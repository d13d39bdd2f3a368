// Collapsible trees. Their data is a TreeData of page_data.py.

const ROOT_INDEX = 0;
const MAX_EXPANDED_NODES = 21; // a tree up to this size starts fully expanded
const MAX_NARROW_ROOT_CHILDREN = 4;
const NARROW_TREE_DEPTH = 3; // levels expanded at first
const WIDE_TREE_DEPTH = 1;
const MAX_LEGEND_CLASSES = 10;

function parseNode([condition, statistics, classFractions, children, members, utteranceCount]) {
  return { condition, statistics, classFractions, children, members, utteranceCount };
}

// page.css colours each segment by its position.
function renderBar(fractions, className) {
  const segments = fractions.map((fraction) => createElement("i", { style: `width:${100 * fraction}%` }));
  return createElement("span", { className }, ...segments);
}

function renderLegendEntry(name, classIndex) {
  const fractions = [...Array(classIndex).fill(0), 1];
  return createElement("span", {}, renderBar(fractions, "bar key"), name);
}

// Returns "12" or "10 of 12", or null if the leaf has examples only.
function formatMemberCount({ members, utteranceCount }) {
  if (!utteranceCount) return null;
  if (members.length < utteranceCount) return `${formatCount(members.length)} of ${formatCount(utteranceCount)}`;
  return formatCount(utteranceCount);
}

// `onSelect(rowIndices, label)` shows utterances in the page's table. If it is null, a leaf lists their ids instead.
class TreeView {
  constructor({ nodes, classes }, onSelect) {
    this.nodes = nodes.map(parseNode);
    this.classes = classes;
    this.onSelect = onSelect;
  }

  renderInto(container) {
    const diagram = createElement("div");
    const expandTo = (depth) => diagram.replaceChildren(this.renderNode(ROOT_INDEX, depth));
    const controls = createElement("div", { className: "controls" });
    if (this.nodes.length > 1) {
      controls.append(createButton("Unfold all", () => expandTo(Infinity)));
      controls.append(createButton("Fold all", () => expandTo(0)));
    }
    controls.append(...this.classes.slice(0, MAX_LEGEND_CLASSES).map(renderLegendEntry));
    container.append(controls, diagram);
    expandTo(this.getInitialDepth());
  }

  getInitialDepth() {
    if (this.nodes.length <= MAX_EXPANDED_NODES) return Infinity;
    return this.nodes[ROOT_INDEX].children.length > MAX_NARROW_ROOT_CHILDREN ? WIDE_TREE_DEPTH : NARROW_TREE_DEPTH;
  }

  // Selects the utterances of all leaves below a node: each leaf's worst first, then each leaf's second, and so on.
  selectNode(nodeIndex) {
    const leaves = this.listLeaves(nodeIndex);
    const members = leaves.flatMap((leaf) => leaf.members.map((rowIndex, rank) => ({ rowIndex, rank })));
    members.sort((first, second) => first.rank - second.rank);
    const rowIndices = new Set(members.map((member) => member.rowIndex));
    const isComplete = leaves.every((leaf) => leaf.members.length === leaf.utteranceCount);
    const rule = this.listConditions(nodeIndex).join(" and ") || "anything";
    this.onSelect([...rowIndices], `${isComplete ? "all" : "some"} with ${rule}`);
  }

  listLeaves(nodeIndex) {
    const node = this.nodes[nodeIndex];
    return node.children.length > 0 ? node.children.flatMap((childIndex) => this.listLeaves(childIndex)) : [node];
  }

  // Returns the conditions on the path from the root to a node.
  listConditions(nodeIndex) {
    if (nodeIndex === ROOT_INDEX) return [];
    const parentIndex = this.nodes.findIndex((node) => node.children.includes(nodeIndex));
    return [...this.listConditions(parentIndex), this.nodes[nodeIndex].condition];
  }

  // Renders `expandedDepth` levels. Deeper levels are rendered when they are first opened: a tree may have thousands.
  renderNode(nodeIndex, expandedDepth) {
    const { children } = this.nodes[nodeIndex];
    const label = this.renderLabel(nodeIndex);
    if (children.length === 0) {
      const leaf = createElement("div", { className: "node leaf" }, ...label, ...this.renderMembers(nodeIndex));
      return createElement("div", {}, leaf);
    }
    const branches = createElement("div", { className: "branches" });
    const renderChildren = (depth) => branches.append(...children.map((index) => this.renderNode(index, depth)));
    const summary = createElement("summary", { className: "node" }, ...label);
    const details = createElement("details", { open: expandedDepth > 0 }, summary, branches);
    details.ontoggle = () => {
      if (details.open && !branches.hasChildNodes()) renderChildren(0);
    };
    if (expandedDepth > 0) renderChildren(expandedDepth - 1);
    return details;
  }

  renderLabel(nodeIndex) {
    const { condition, statistics, classFractions } = this.nodes[nodeIndex];
    const title = createElement("b", {}, nodeIndex === ROOT_INDEX ? "all" : condition);
    const caption = createElement("span", { className: "muted" }, statistics);
    return [renderBar(classFractions, "bar"), title, " ", caption, " "];
  }

  renderMembers(nodeIndex) {
    const leaf = this.nodes[nodeIndex];
    if (leaf.members.length === 0) return [];
    const count = formatMemberCount(leaf);
    if (this.onSelect) {
      const noun = leaf.utteranceCount > 1 ? "utterances" : "utterance";
      return [createButton(count ? `${count} ${noun}` : "examples", () => this.selectNode(nodeIndex))];
    }
    const idList = createElement("p", { className: "muted", hidden: true }, leaf.members.join(", "));
    return [createButton(count ? `list ${count}` : "examples", () => idList.toggleAttribute("hidden")), idList];
  }
}
