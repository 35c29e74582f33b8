// On paper, a table too wide for A4 becomes several, each of which repeats the first column.

const LETTERS_ACROSS = 100;
const WIDEST_COLUMN = 36;
const LONG_WORD = /(\S{31,})/; // such as an address. No other word is broken.

const longestWord = (own) => Math.max(...own.title.split(" ").map((word) => word.length));

function bandsOf(view) {
  const { page } = view;
  const widthOf = (own) => {
    const longest = Math.max(1.2 * longestWord(own), own.title.length / 4, ...page.map((row) => shownText(own, row).length));
    return Math.min(longest, WIDEST_COLUMN) + 2;
  };
  const [first, ...others] = view.columns;
  const bands = [[first]];
  let used = widthOf(first);
  for (const own of others) {
    if (used + widthOf(own) > LETTERS_ACROSS) {
      bands.push([first]);
      used = widthOf(first);
    }
    bands.at(-1).push(own);
    used += widthOf(own);
  }
  return bands;
}

function paperTable(columns, rows) {
  const pieces = (text) => text.split(LONG_WORD).map((piece, at) => (at % 2 ? make("span", { className: "breaks" }, piece) : piece));
  const header = (own) => make("th", { className: isNumeric(own) ? "number" : "" }, ...pieces(own.title));
  const line = (row) => columns.map((own) => make("td", { className: cellClass(own, row) }, ...pieces(shownText(own, row))));
  const body = make("tbody", {}, ...rows.map((row) => make("tr", {}, ...line(row))));
  return make("table", {}, make("thead", {}, make("tr", {}, ...columns.map(header))), body);
}

function layOutForPaper() {
  const closed = document.querySelectorAll("main details:not([open])");
  for (const section of closed) section.open = true;
  for (const element of document.querySelectorAll(".table")) {
    const view = views.get(element);
    const tables = bandsOf(view).map((columns) => paperTable(columns, view.page));
    element.querySelector(".on-paper")?.remove();
    element.prepend(make("div", { className: "on-paper" }, ...tables));
  }
  const restore = () => {
    for (const section of closed) section.open = false;
    for (const copy of document.querySelectorAll(".on-paper")) copy.remove();
  };
  addEventListener("afterprint", restore, { once: true });
}
