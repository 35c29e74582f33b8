// The card of an annotator: their figures, their confusion matrix and their disagreements.

const MOST_IN_MATRIX = 12;

// The cells that the annotator table's recalls and commonest mistake were read from.
function confusionsOf({ classes, confusions }, annotator) {
  const start = confusions.sizes.slice(0, annotator).reduce((sum, size) => sum + size, 0);
  const cellAt = (at) => {
    const code = confusions.cells[at];
    return { meant: classes[Math.floor(code / classes.length)], said: classes[code % classes.length], times: confusions.tenths[at] / 10 };
  };
  return upTo(confusions.sizes[annotator] ?? 0).map((step) => cellAt(start + step)).sort((a, b) => b.times - a.times);
}

function basisOf(cells, byGold) {
  const total = counted(Math.round(cells.reduce((sum, cell) => sum + cell.times, 0)), "vote");
  const weighted = cells.some((cell) => cell.times % 1) ? ", weighted" : "";
  if (byGold) return `Their ${total} on gold items${weighted}. Their score, recalls and commonest mistake are counted here.`;
  return (
    `Their ${total} on items whose class is clear without them${weighted}. The recalls and the commonest mistake are counted here. ` +
    "An accuracy is estimated from all their votes, since the others also err."
  );
}

function confusionTable(question, cells, byGold) {
  if (!cells.length) return [note("There are no checked votes to show.")];
  const [basis, truth] = [note(basisOf(cells, byGold)), byGold ? "gold" : "consensus"];
  const [kind, decimals] = cells.some((cell) => cell.times % 1) ? ["number", 2] : ["count", 0];
  const met = new Set(cells.flatMap((cell) => [cell.meant, cell.said]));
  const classes = question.classes.length > MOST_IN_MATRIX ? question.classes.filter((name) => met.has(name)) : question.classes;
  if (classes.length > MOST_IN_MATRIX) {
    const columns = [
      column(truth, "text", (cell) => cell.meant),
      column("vote", "text", (cell) => cell.said, { isMarked: (cell) => cell.said !== cell.meant }),
      column("times", kind, (cell) => cell.times, { decimals }),
    ];
    return [basis, note("There are too many classes for a grid, so each of its cells is a row."), listOf(cells, columns, "Confusion matrix", "confusion")];
  }
  const timesOf = (meant, said) => cells.find((cell) => cell.meant === meant && cell.said === said)?.times ?? 0;
  const voted = (said) => {
    const isMarked = (meant) => meant !== said && timesOf(meant, said) > 0;
    return column(`voted_${said}`, kind, (meant) => timesOf(meant, said), { decimals, title: `voted ${said}`, isMarked });
  };
  const columns = [column(truth, "text", (meant) => meant), ...classes.map(voted)];
  return [basis, listOf(classes, columns, "Confusion matrix", "confusion")];
}

function annotatorOn(question, annotator) {
  const [place, label] = [(vote) => vote.item, labelOf(question, (vote) => vote.item)];
  const all = votesBy(question, annotator).map((vote) => ({ ...vote, meant: label?.value(vote) ?? null }));
  const votes = all.filter((vote) => vote.meant !== null);
  const ofItem = (own) => ({ ...own, value: (vote) => own.value(vote.item) });
  const list = (records, figures) => {
    const first = [idColumn("item", place), ...question.parts.map(ofItem), column("vote", "text", (vote) => vote.said)];
    const columns = [...first, label, ...figures, lookUp(question.items, "fixed_by", place), ...question.kept.map(ofItem)];
    return records.length ? listOf(records, columns, "Disagreements", "disagreements", question) : note("None.");
  };
  const parts = [rowFacts(question.annotators, annotator)];
  const total = lookUp(question.annotators, "votes", () => annotator)?.value() ?? null;
  const partial = total !== all.length && note(`This covers only the ${counted(all.length, "vote")} of theirs that the page holds.`);
  if (question.isFreeForm) {
    all.sort((a, b) => question.items.rowOf[a.item] - question.items.rowOf[b.item]);
    const disagreement = lookUp(question.items, "disagreement", place);
    return [...parts, make("h3", {}, "Votes, the most disputed item first"), partial, list(all, [disagreement])];
  }
  if (!question.hasClasses) {
    const gap = (vote) => Number((vote.said - vote.meant).toFixed(label.decimals));
    votes.sort((a, b) => Math.abs(gap(b)) - Math.abs(gap(a)));
    const difference = column("difference", "number", gap, { decimals: label?.decimals });
    return [...parts, make("h3", {}, "Votes, the furthest from the rating first"), partial, list(votes, [difference])];
  }
  const chance = lookUp(question.items, "chance_right", place);
  const sureness = (vote) => chance?.value(vote) ?? 2; // gold comes first
  const wrong = votes.filter((vote) => vote.said !== vote.meant).sort((a, b) => sureness(b) - sureness(a));
  const byGold = lookUp(question.annotators, "rests_on", () => annotator)?.value() === "gold";
  parts.push(make("h3", {}, "Confusion matrix"), ...confusionTable(question, confusionsOf(question, annotator), byGold));
  const explanation = note("Their votes that differ from the label, the surest label first.");
  return [...parts, make("h3", {}, "Disagreements"), explanation, partial, list(wrong, [chance])];
}

// In a job, the section of the question `from` starts open. The others are worked out when opened.
function annotatorCard(annotator, from) {
  if (!crowd.isJob) return annotatorOn(crowd.questions[0], annotator);
  const questions = crowd.questions.filter((own) => own.annotators?.rowOf[annotator] >= 0 || own.who?.includes(annotator));
  const section = (question) => {
    const details = make("details", { open: question === (from ?? questions[0]) }, make("summary", {}, question.name));
    const fill = () => details.append(...annotatorOn(question, annotator).filter(Boolean));
    if (details.open) fill();
    else details.addEventListener("toggle", fill, { once: true });
    return details;
  };
  const columns = acrossQuestions(questions, "annotators", annotator, ["flag", "votes", "accuracy", "correlation", "severity", "noise"]);
  const overview = listOf(questions, columns, "Questions", "annotator");
  return [rowFacts(crowd.tables.everyone, annotator), overview, ...questions.map(section)];
}
