// Sortable, searchable tables. Their data is a TableData of page_data.py.

const ROWS_PER_PAGE = 15;
const UTTERANCES_PER_PAGE = 25;
const ASCENDING = 1;
const COMPARISON_PRECISION = 12; // significant digits, so that 100 * 0.07 equals 7
const COMPARISON_TERM = /^(?<name>.+?)(?<operator>[<>]=?|=)(?<operand>.+)$/;
const NATURAL_COLLATOR = new Intl.Collator("en", { numeric: true });

// For each ColumnType, a function that returns a cell's child nodes. `extras` are a rate's bounds or a link's URL.
const CELL_RENDERERS = {
  text: ({ value }) => [value],
  prose: ({ value }) => [value],
  count: ({ value }) => [formatCount(value)],
  number: ({ value }) => [Math.abs(value) >= 100 ? value.toFixed(1) : value.toPrecision(3)],
  correlation: ({ value }) => [(value > 0 ? "+" : "−") + Math.abs(value).toFixed(2)],
  percent: ({ value }) => [`${formatPercentage(value)}%`],
  rate({ value, extras: [low, high] }) {
    const interval = low == null ? "" : `${formatPercentage(low)}–${formatPercentage(high)}`;
    return [`${formatPercentage(value)}% `, createElement("small", {}, interval)];
  },
  link: ({ value, extras: [href] }) => [href ? createElement("a", { href }, value) : value],
  filter: ({ value, heading, onFilter }) => [createButton(value, () => onFilter(heading, value))],
};

function getCellValue(cell) {
  return Array.isArray(cell) ? cell[0] : cell;
}

// Text that holds numbers is compared numerically. Empty cells are last in both directions.
function compareValues(first, second, direction) {
  if (first === null || second === null) {
    return Number(first === null) - Number(second === null);
  }
  const difference = first - second;
  return direction * (Number.isNaN(difference) ? NATURAL_COLLATOR.compare(first, second) : difference);
}

// `operator` is one of <, <=, >, >= and =. `operand` is lower-case text, and `scale` converts `value` to its unit.
function satisfiesComparison(value, { operator, operand, scale }) {
  if (value === null) return false;
  const difference = (value * scale).toPrecision(COMPARISON_PRECISION) - operand.replace(/%$/, "");
  const isEqual = difference === 0 || String(value).toLowerCase() === operand;
  if (operator.includes("=") && isEqual) return true;
  return (operator.includes("<") && difference < 0) || (operator.includes(">") && difference > 0);
}

// `step` is a correct token, or a reference and a hypothesis with a tab between them.
function renderAlignmentStep(step) {
  const [reference, hypothesis] = step.split("\t");
  if (hypothesis === undefined) {
    return createElement("span", {}, `${reference}\n${reference}`);
  }
  let className = "sub";
  if (!reference) className = "ins";
  else if (!hypothesis) className = "del";
  return createElement("span", { className }, `${reference || "–"}\n${hypothesis || "–"}`);
}

// Renders one page of rows at a time. `onFilter(heading, value)` is called when a cell of type "filter" is clicked.
class TableView {
  constructor(container, { columns, rows, sortOrder, alignmentLevels }, onFilter) {
    this.columns = columns;
    this.rows = rows;
    this.sortOrder = sortOrder;
    this.alignmentLevels = alignmentLevels ?? [];
    this.onFilter = onFilter;
    this.pageSize = alignmentLevels ? UTTERANCES_PER_PAGE : ROWS_PER_PAGE;
    this.selectedRows = rows;
    this.matchingRows = rows;
    this.pageStart = 0;
    this.searchTextByRow = null; // built by the first text search

    const controls = this.createControls();
    if (alignmentLevels || rows.length > this.pageSize) container.append(controls);
    container.append(this.createTable());
    this.applySearch();
  }

  // Shows the rows whose column `heading` equals `value`.
  selectByValue(heading, value) {
    const columnIndex = this.columns.findIndex((column) => column.heading === heading);
    const rows = this.rows.filter((row) => getCellValue(row[columnIndex]) === value);
    this.selectRows(rows, `${heading} ${value}`);
  }

  // Shows the given rows in the given order.
  selectByIndices(rowIndices, label) {
    this.sortOrder = null;
    this.selectRows(rowIndices.map((index) => this.rows[index]), label);
  }

  selectRows(rows, label) {
    this.selectedRows = rows;
    this.selectionChip.hidden = label === null;
    this.selectionChip.textContent = `${label ?? ""} ✕`;
    this.searchInput.value = "";
    this.applySearch();
  }

  createControls() {
    this.searchInput = createElement("input", {
      type: "search",
      placeholder: "Search",
      ariaLabel: "Search",
      oninput: () => this.applySearch(),
    });
    this.levelSelect = this.createLevelSelect();
    this.previousButton = createButton("‹ previous", () => this.showPage(this.pageStart - this.pageSize));
    this.nextButton = createButton("next ›", () => this.showPage(this.pageStart + this.pageSize));
    this.status = createElement("span", { role: "status" });
    this.selectionChip = createElement("button", {
      className: "chip",
      hidden: true,
      title: "Show all",
      onclick: () => this.selectRows(this.rows, null),
    });
    const pager = [this.previousButton, this.status, this.nextButton];
    const children = [this.searchInput, this.levelSelect, ...pager, this.selectionChip];
    return createElement("div", { className: "controls" }, ...children);
  }

  createLevelSelect() {
    const hasSeveralLevels = this.alignmentLevels.length > 1;
    const options = this.alignmentLevels.map((level) => createElement("option", {}, `show ${level}`));
    const properties = {
      hidden: !hasSeveralLevels,
      ariaLabel: "Alignment",
      onchange: () => this.showPage(this.pageStart),
    };
    const select = createElement("select", properties, ...options);
    // If all words are integer ids, the phones are more readable.
    const hasSpelledWords = (row) => /[^\d\s]/.test(row.at(-1)[0] ?? "");
    if (hasSeveralLevels && !this.rows.some(hasSpelledWords)) select.selectedIndex = 1;
    return select;
  }

  createTable() {
    this.headerCells = this.columns.map(({ heading, type }, columnIndex) => {
      const properties = { className: type, onclick: () => this.toggleSort(columnIndex) };
      return createElement("th", properties, createElement("button", {}, heading));
    });
    this.body = createElement("tbody");
    const header = createElement("thead", {}, createElement("tr", {}, ...this.headerCells));
    return createElement("div", { className: "scroll" }, createElement("table", {}, header, this.body));
  }

  toggleSort(columnIndex) {
    const isSameColumn = this.sortOrder?.columnIndex === columnIndex;
    this.sortOrder = { columnIndex, direction: isSameColumn ? -this.sortOrder.direction : ASCENDING };
    this.applySearch();
  }

  applySearch() {
    const terms = this.searchInput.value.toLowerCase().split(/\s+/).filter(Boolean);
    const predicates = terms.map((term) => this.createPredicate(term));
    this.matchingRows = this.selectedRows.filter((row) => predicates.every((predicate) => predicate(row)));
    this.applySort();
    this.showPage(0);
  }

  applySort() {
    for (const headerCell of this.headerCells) headerCell.ariaSort = null;
    if (!this.sortOrder || this.sortOrder.columnIndex >= this.columns.length) return;
    const { columnIndex, direction } = this.sortOrder;
    this.headerCells[columnIndex].ariaSort = direction === ASCENDING ? "ascending" : "descending";
    const getSortKey = (row) => getCellValue(row[columnIndex]);
    this.matchingRows.sort((first, second) => compareValues(getSortKey(first), getSortKey(second), direction));
  }

  // A term compares a column, as "wer>=50" and "noise=rain" do, or else is text to find anywhere in the row.
  createPredicate(term) {
    const { name, operator, operand } = term.match(COMPARISON_TERM)?.groups ?? {};
    const columnIndex = this.columns.findIndex(({ heading }) => heading.toLowerCase().split(" ").includes(name));
    if (columnIndex < 0) {
      return (row) => this.getSearchText(row).includes(term);
    }
    const scale = ["rate", "percent"].includes(this.columns[columnIndex].type) ? 100 : 1;
    return (row) => satisfiesComparison(getCellValue(row[columnIndex]), { operator, operand, scale });
  }

  getSearchText(row) {
    const joinText = (cells) => cells.flat().filter((value) => typeof value === "string").join(" ").toLowerCase();
    this.searchTextByRow ??= new Map(this.rows.map((cells) => [cells, joinText(cells)]));
    return this.searchTextByRow.get(row);
  }

  showPage(start) {
    const matchCount = this.matchingRows.length;
    const end = Math.min(start + this.pageSize, matchCount);
    this.pageStart = start;
    this.body.replaceChildren(...this.matchingRows.slice(start, end).flatMap((row) => this.renderRow(row)));
    const range = `${formatCount(start + 1)}–${formatCount(end)} of ${formatCount(matchCount)}`;
    this.status.textContent = matchCount > 0 ? range : "Nothing matches";
    this.previousButton.disabled = start === 0;
    this.nextButton.disabled = end === matchCount;
  }

  // Returns the row's element, followed by one for its alignment if it has any.
  renderRow(row) {
    const cells = this.columns.map((column, columnIndex) => this.renderCell(column, row[columnIndex]));
    const rowElement = createElement("tr", { className: "row" }, ...cells);
    const alignment = this.alignmentLevels.length > 0 ? row.at(-1)[this.levelSelect.selectedIndex] : null;
    if (!alignment) return [rowElement];
    const steps = createElement("div", { className: "steps" }, ...alignment.split(" ").map(renderAlignmentStep));
    const alignmentCell = createElement("td", { colSpan: this.columns.length }, steps);
    return [rowElement, createElement("tr", {}, alignmentCell)];
  }

  renderCell({ heading, type }, cell) {
    const [value, ...extras] = [cell].flat();
    const element = createElement("td", { className: type });
    if (value === null) return element;
    element.append(...CELL_RENDERERS[type]({ value, extras, heading, onFilter: this.onFilter }));
    if (type === "rate") element.style.setProperty("--fraction", Math.min(value, 1));
    return element;
  }
}
