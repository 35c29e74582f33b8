// A table that sorts, filters and downloads all its rows, and draws one page of them.

const PAGE_ROWS = Number(document.body.dataset.pageRows);
const LONGEST_PREVIEW = 160;
const LONGEST_HEADING = 20;
const collator = new Intl.Collator(undefined, { numeric: true });
const views = new WeakMap(); // by their elements
const formats = new Map(); // by their decimals

const isNumeric = (own) => ["count", "share", "number"].includes(own.kind);

function written(own, row) {
  const value = own.value(row);
  if (value === null || !isNumeric(own)) return value ?? "";
  if (own.kind === "share") return `${(100 * value).toFixed(1)}%`;
  const digits = own.kind === "count" ? 0 : own.decimals - 1;
  const options = { minimumFractionDigits: digits, maximumFractionDigits: digits, signDisplay: "negative" };
  if (!formats.has(digits)) formats.set(digits, new Intl.NumberFormat("en-US", options));
  return formats.get(digits).format(value);
}

const mayBeLong = (own) => own.kind === "kept" || own.name === "label"; // the item's card has it whole
const shownText = (own, row) => (mayBeLong(own) ? shortened(written(own, row), LONGEST_PREVIEW) : written(own, row));
const cellClass = (own, row) => `${isNumeric(own) ? "number" : own.kind} ${own.isMarked?.(row) ? "marked" : ""}`;

// The column that "<60" is about when none is chosen: the first percentage, or else the first figure.
function comparedBy(query, columns) {
  if (!/^[<>]=?\s*[+-]?[\d,]*\.?\d+\s*%?$/.test(folded(query))) return undefined;
  return ["share", "number", "count"].map((kind) => columns.find((own) => own.kind === kind)).find(Boolean);
}

// "cat" is in the text, "=cat" is all of it, and "<60" compares a figure as it is shown.
function filterOf(query, columns) {
  const [, sign, rest] = folded(query.trim()).match(/^([<>]=?|=)?\s*(.*)$/s);
  const bound = rest ? Number(rest.replace(/[,%]/g, "")) : NaN;
  const accepts = (own, row) => {
    if (sign && isNumeric(own) && !Number.isNaN(bound)) {
      if (own.value(row) === null) return false;
      const gap = Number(written(own, row).replace(/[,%]/g, "")) - bound;
      return sign.includes(gap < 0 ? "<" : gap > 0 ? ">" : "=");
    }
    if (isNumeric(own) && columns.length > 1) return false;
    const text = folded(written(own, row));
    return sign === "=" ? text === rest : text.includes(folded(query.trim()));
  };
  return (row) => columns.some((own) => accepts(own, row));
}

function sortRows(rows, own, direction) {
  const values = new Map(rows.map((row) => [row, own.value(row)]));
  const filled = rows.filter((row) => values.get(row) !== null);
  const areNumbers = filled.every((row) => Number.isFinite(Number(values.get(row)))); // classes such as -1 and 0.25
  const compare = areNumbers ? (a, b) => a - b || collator.compare(a, b) : collator.compare;
  filled.sort((a, b) => direction * compare(values.get(a), values.get(b)));
  return filled.concat(rows.filter((row) => values.get(row) === null));
}

class TableView {
  // `table` has columns and a size. If the page lacks rows, it also has their `total`, and how many of the first are
  // `unbroken`. `name` is for the download.
  constructor(table, title, name) {
    Object.assign(this, { table, name, start: 0, pageRows: PAGE_ROWS, sorted: upTo(table.size) });
    this.columns = table.columns.filter((own) => !own.onlyInDownload);
    this.headers = this.columns.map((own, place) => {
      const isLong = own.title.length > LONGEST_HEADING;
      const title = make("span", isLong ? { className: "long", title: own.title } : {}, own.title);
      const button = make("button", { onclick: () => this.sortBy(place) }, title);
      return make("th", { scope: "col", className: isNumeric(own) ? "number" : "" }, button);
    });
    this.body = make("tbody");
    const grid = make("table", {}, make("thead", {}, make("tr", {}, ...this.headers)), this.body);
    const scroll = make("div", { className: "scroll", tabIndex: 0, role: "region", ariaLabel: title }, grid);
    this.status = make("p", { className: "note", role: "status" });
    this.element = make("div", { className: "table" }, this.filters(), scroll, this.status, this.pager());
    views.set(this.element, this);
    this.filter();
  }

  filters() {
    const oninput = () => this.filter();
    const placeholder = "Filter: text, =exact, <60";
    this.query = make("input", { type: "search", ariaLabel: "Filter", placeholder, oninput });
    const choices = ["any column", ...this.columns.map((own) => own.title)].map((title) => make("option", {}, title));
    this.where = make("select", { ariaLabel: "Column to filter", oninput }, ...choices);
    this.most = make("input", { type: "number", min: 1, placeholder: "all", oninput });
    const first = make("label", {}, "Keep the first ", this.most);
    const hidden = this.table.size <= PAGE_ROWS;
    return make("div", { className: "controls", hidden }, this.query, this.where, first);
  }

  pager() {
    const hidden = this.table.size <= PAGE_ROWS;
    const turn = (text, step) => make("button", { hidden, onclick: () => this.turn(step) }, text);
    [this.previous, this.next] = [turn("Previous", -1), turn("Next", 1)];
    const sizes = [PAGE_ROWS, 100, 1000].map((value) => make("option", { value }, `${withCommas(value)} rows`));
    const resize = (event) => {
      Object.assign(this, { pageRows: Number(event.target.value), start: 0 });
      this.draw();
    };
    const size = make("select", { hidden, ariaLabel: "Rows on a page", oninput: resize }, ...sizes);
    this.saved = make("span", { role: "status" });
    const question = crowd.isJob ? this.table.question : undefined;
    const save = () => (this.saved.textContent = download(this.name, this.table.columns, this.rows, question));
    const button = make("button", { onclick: save }, "Download as CSV");
    return make("div", { className: "controls" }, this.previous, this.next, size, button, this.saved);
  }

  sortBy(place) {
    const direction = this.headers[place].ariaSort === "ascending" ? -1 : 1;
    for (const header of this.headers) header.ariaSort = null;
    this.headers[place].ariaSort = direction > 0 ? "ascending" : "descending";
    this.sorted = sortRows(upTo(this.table.size), this.columns[place], direction);
    this.filter();
  }

  filter() {
    const [query, chosen] = [this.query.value.trim(), this.columns[this.where.selectedIndex - 1]];
    const compared = chosen ? undefined : comparedBy(query, this.columns);
    const only = chosen ?? compared;
    this.rows = query ? this.sorted.filter(filterOf(query, only ? [only] : this.columns)) : this.sorted;
    this.condition = compared ? ` with ${compared.title} ${query}` : "";
    if (this.most.valueAsNumber >= 1) this.rows = this.rows.slice(0, this.most.valueAsNumber);
    this.start = 0;
    this.saved.textContent = "";
    this.draw();
  }

  turn(step) {
    const start = this.start + step * this.pageRows;
    if (start >= 0 && start < this.rows.length) this.start = start;
    this.draw();
  }

  get page() {
    return this.rows.slice(this.start, this.start + this.pageRows);
  }

  cell(own, row) {
    const text = shownText(own, row);
    const content = own.place?.(row) >= 0 ? opener(own.kind, own.place(row), this.table.question) : make("span", {}, text);
    if (text.length > 12 && !isNumeric(own)) content.classList.add("wraps");
    return make("td", { className: cellClass(own, row) }, content);
  }

  draw() {
    const { page, rows, start } = this;
    const { size, total = size, unbroken } = this.table;
    this.body.replaceChildren(...page.map((row) => make("tr", {}, ...this.columns.map((own) => this.cell(own, row)))));
    this.previous.ariaDisabled = start === 0;
    this.next.ariaDisabled = start + page.length >= rows.length;
    const range = `Rows ${withCommas(start + 1)} to ${withCommas(start + page.length)} of ${withCommas(rows.length)}`;
    const chosen = rows.length < size ? `, chosen from ${withCommas(size)}` : "";
    const held = ` The page holds ${withCommas(size)} of the ${withCommas(total)}, including the first ${withCommas(unbroken ?? 0)}.`;
    this.status.textContent = (rows.length ? `${range}${this.condition}${chosen}.` : `There is no row${this.condition || " that matches"}.`) + (size < total ? held : "");
    this.status.hidden = total <= PAGE_ROWS;
  }
}

// A table of `records`, whose columns read a record where the others read a row. Null columns are left out.
function listOf(records, columns, title, name, question) {
  const byRow = (read) => read && ((row) => read(records[row]));
  const adapt = (own) => ({ ...own, value: byRow(own.value), place: byRow(own.place), isMarked: byRow(own.isMarked) });
  const table = { columns: columns.filter(Boolean).map(adapt), size: records.length, question };
  return new TableView(table, title, name).element;
}
