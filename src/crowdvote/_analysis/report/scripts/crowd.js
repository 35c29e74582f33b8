// The crowd as the other scripts see it. An item or an annotator is its place in `crowd.names`.
// A column has a name, a title, a kind and `value(row)`. A column of ids also has `place(row)`.

const crowd = { names: {}, tables: {}, questions: [], isJob: false };

const idColumn = (kind, place) => ({ name: kind, title: kind, kind, place, value: (row) => crowd.names[kind][place(row)] });
const column = (name, kind, value, more = {}) => ({ name, title: name.replaceAll("_", " "), kind, value, ...more });

function perItemColumns({ texts, questions }, number, more) {
  return questions[number].map(([name, codes]) => ({ name, title: name, value: cellReader({ codes, texts }), ...more }));
}

function tableOf(stored, question) {
  const { subject, places } = stored;
  const figures = stored.columns.map((own) => {
    const value = cellReader(own);
    return { ...own, value, place: own.kind === "annotator" ? (row) => crowd.names.annotator.indexOf(value(row)) : undefined };
  });
  if (!subject) return { ...stored, question, figures, columns: figures };
  const ofItem = (own) => ({ ...own, value: (row) => own.value(places[row]) });
  const [parts, kept] = subject === "item" ? [question.parts.map(ofItem), question.kept.map(ofItem)] : [[], []];
  const rowOf = new Int32Array(crowd.names[subject].length).fill(-1);
  places.forEach((place, row) => (rowOf[place] = row));
  const columns = [idColumn(subject, (row) => places[row]), ...parts, ...figures, ...kept];
  return { ...stored, question, figures, columns, rowOf };
}

// One of a table's columns, looked up for the item or annotator that `place(row)` gives.
function lookUp(table, name, place) {
  const own = table?.figures.find((figure) => figure.name === name);
  if (!own) return null;
  return { ...own, value: (row) => (table.rowOf[place(row)] >= 0 ? own.value(table.rowOf[place(row)]) : null) };
}

const labelOf = (question, place) => lookUp(question.items, question.hasClasses || question.isFreeForm ? "label" : "rating", place);
const holdsVotes = (item) => item < crowd.questions[0].sizes.length;

// Votes are stored item by item, so those on one item are a run of positions.
function votesOn(question, item) {
  return holdsVotes(item) ? upTo(question.sizes[item]).map((step) => question.starts[item] + step) : [];
}

function votesBy(question, annotator) {
  const votes = [];
  question.sizes.forEach((size, item) => {
    for (let at = question.starts[item]; at < question.starts[item] + size; at++) {
      if (question.who[at] === annotator) votes.push({ item, said: question.classes[question.label[at]] });
    }
  });
  return votes;
}

async function loadCrowd() {
  const [rows, votes, kept] = await Promise.all(["data-rows", "data-votes", "data-kept"].map(unpack));
  crowd.names = { item: rows.items, annotator: rows.annotators.concat(votes.others) };
  crowd.isJob = "questions" in rows.tables;
  crowd.keptTexts = kept;
  crowd.questions = votes.questions.map((question, number) => {
    let total = 0;
    return {
      ...question,
      starts: Uint32Array.from(question.sizes, (size) => (total += size) - size),
      kept: perItemColumns(kept, number, { kind: "kept" }),
      parts: perItemColumns(rows.parts, number, { kind: "text", onlyInDownload: true }),
    };
  });
  for (const [id, stored] of Object.entries(rows.tables)) {
    const [name, number] = id.split("-");
    const question = crowd.isJob ? crowd.questions[number - 1] : crowd.questions[0];
    crowd.tables[id] = tableOf(stored, question);
    if (name === "items" || name === "annotators") question[name] = crowd.tables[id];
  }
}
