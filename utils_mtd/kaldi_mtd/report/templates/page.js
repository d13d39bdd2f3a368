// Renders the PageData in #data, and connects tables, trees and findings to the table of utterances.

const tableViews = new Map();
const treeViews = new Map();

function scrollToUtterances() {
  location.hash = "utterances";
  document.getElementById("utterances").scrollIntoView(); // setting an unchanged hash does not scroll
}

function showUtterancesByValue(heading, value) {
  tableViews.get("utterances").selectByValue(heading, value);
  scrollToUtterances();
}

function showUtterancesByIndices(rowIndices, label) {
  tableViews.get("utterances").selectByIndices(rowIndices, label);
  scrollToUtterances();
}

function renderPage({ tables, trees }) {
  for (const [name, table] of Object.entries(tables)) {
    const container = document.getElementById(`table-${name}`);
    if (container) tableViews.set(name, new TableView(container, table, showUtterancesByValue));
  }
  const onSelect = tableViews.has("utterances") ? showUtterancesByIndices : null;
  for (const [treeId, tree] of Object.entries(trees)) {
    treeViews.set(treeId, new TreeView(tree, onSelect));
  }
  for (const container of document.querySelectorAll(".tree")) {
    treeViews.get(container.id).renderInto(container);
  }
  for (const button of document.querySelectorAll("[data-tree]")) {
    button.onclick = () => treeViews.get(button.dataset.tree).selectNode(Number(button.dataset.node));
  }
}

renderPage(JSON.parse(document.getElementById("data").textContent));
