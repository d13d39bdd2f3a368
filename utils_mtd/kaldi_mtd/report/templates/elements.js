// DOM and formatting helpers. String children become text nodes, so users' text is never parsed as markup.

function createElement(tagName, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tagName), properties);
  element.append(...children);
  return element;
}

function createButton(text, onclick) {
  return createElement("button", { onclick }, text);
}

function formatCount(count) {
  return count.toLocaleString("en");
}

function formatPercentage(fraction) {
  return (100 * fraction).toFixed(1);
}
