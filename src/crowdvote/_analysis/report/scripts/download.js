// Saving rows as CSV.

const LIKE_A_FORMULA = /^[\t\r\n]|^\s*[=+\-@＝＋－＠]/;
const PLAIN_NUMBER = /^[+-]?\d+(\.\d+)?$/;
const BYTE_ORDER_MARK = "\ufeff"; // without it, Excel does not take the file for UTF-8

const needsGuard = (value) => typeof value === "string" && LIKE_A_FORMULA.test(value) && !PLAIN_NUMBER.test(value);

function csvCell(value) {
  if (typeof value !== "string") return value ?? "";
  return `"${needsGuard(value) ? "'" : ""}${value.replaceAll('"', '""')}"`;
}

// Returns a sentence on what was saved.
function download(name, columns, rows) {
  const lines = [columns.map((own) => own.name), ...rows.map((row) => columns.map((own) => own.value(row)))];
  const text = lines.map((cells) => `${cells.map(csvCell).join(",")}\r\n`).join("");
  const href = URL.createObjectURL(new Blob([BYTE_ORDER_MARK, text], { type: "text/csv;charset=utf-8" }));
  make("a", { href, download: `${name}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
  const guarded = lines.reduce((sum, cells) => sum + cells.filter(needsGuard).length, 0);
  const warning = ` An apostrophe was put before ${counted(guarded, "text")} that a spreadsheet would run as a formula.`;
  return `Saved ${counted(rows.length, "row")}.${guarded ? warning : ""}`;
}
