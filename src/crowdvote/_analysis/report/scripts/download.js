// Saving rows as CSV.

const LIKE_A_FORMULA = /^[\t\r\n]|^\s*[=+\-@＝＋－＠]/;
const PLAIN_NUMBER = /^[+-]?\d+(\.\d+)?$/;
const BYTE_ORDER_MARK = "\ufeff"; // without it, Excel does not take the file for UTF-8
const LONGEST_FILE_NAME = 60;

const needsGuard = (value) => typeof value === "string" && LIKE_A_FORMULA.test(value) && !PLAIN_NUMBER.test(value);

// A guarded text never spells another id or class, so _votes/guards.py can tell which apostrophes to take off.
function csvCell(value, taken) {
  if (typeof value !== "string") return value ?? "";
  let text = needsGuard(value) ? `'${value}` : value;
  while (text !== value && taken.has(text)) text = `'${text}`;
  return `"${text.replaceAll('"', '""')}"`;
}

// In a job, --reviewed needs each row's question. If that name is in use, it looks among the first columns.
function withQuestion(columns, question) {
  const named = (name) => column(name, "text", () => question.name);
  return columns.some((own) => own.name === "question") ? [named("asked"), ...columns] : [...columns, named("question")];
}

// `question` is given only in a job. Returns a sentence on what was saved.
function download(name, shownColumns, rows, question) {
  const hasPartCalledItem = shownColumns.some((own) => own.onlyInDownload && own.name === "item");
  const distinct = shownColumns.filter((own) => !(hasPartCalledItem && own.kind === "item"));
  const columns = question ? withQuestion(distinct, question) : distinct;
  const ids = crowd.names.item.filter((id) => id.includes("'")).flatMap((id) => [id, ...id.split(" | ")]);
  const taken = new Set([...ids, ...crowd.questions.flatMap((own) => own.classes)]);
  const lines = [columns.map((own) => own.name), ...rows.map((row) => columns.map((own) => own.value(row)))];
  const text = lines.map((cells) => `${cells.map((cell) => csvCell(cell, taken)).join(",")}\r\n`).join("");
  const href = URL.createObjectURL(new Blob([BYTE_ORDER_MARK, text], { type: "text/csv;charset=utf-8" }));
  const file = question ? `${name}-${shortened(question.name, LONGEST_FILE_NAME)}` : name;
  make("a", { href, download: `${file}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
  const guarded = lines.reduce((sum, cells) => sum + cells.filter(needsGuard).length, 0);
  const warning = ` An apostrophe was put before ${counted(guarded, "text")} that a spreadsheet would run as a formula.`;
  return `Saved ${counted(rows.length, "row")}.${guarded ? warning : ""}`;
}
