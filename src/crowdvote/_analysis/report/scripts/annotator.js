// The card of an annotator: their figures, their confusion matrix and their disagreements.

const MOST_IN_MATRIX = 12;

// How often each class was said for each label. The votes that the page has no room for come already counted.
function confusionsOf(question, annotator, votes) {
  const cells = new Map();
  const add = (meant, said, times) => {
    const key = JSON.stringify([meant, said]);
    cells.set(key, { meant, said, times: times + (cells.get(key)?.times ?? 0) });
  };
  for (const vote of votes) add(vote.meant, vote.said, 1);
  const { who, meant, said, times } = question.counted;
  who.forEach((own, at) => own === annotator && add(question.classes[meant[at]], question.classes[said[at]], times[at]));
  return [...cells.values()].sort((a, b) => b.times - a.times);
}

function confusionTable(question, cells) {
  const met = new Set(cells.flatMap((cell) => [cell.meant, cell.said]));
  const classes = question.classes.length > MOST_IN_MATRIX ? question.classes.filter((name) => met.has(name)) : question.classes;
  if (classes.length > MOST_IN_MATRIX) {
    const columns = [
      column("label", "text", (cell) => cell.meant),
      column("vote", "text", (cell) => cell.said, { isMarked: (cell) => cell.said !== cell.meant }),
      column("times", "count", (cell) => cell.times),
    ];
    return [note("There are too many classes for a grid, so each of its cells is a row."), listOf(cells, columns, "Confusion matrix", "confusion")];
  }
  const timesOf = (meant, said) => cells.find((cell) => cell.meant === meant && cell.said === said)?.times ?? 0;
  const voted = (said) => {
    const isMarked = (meant) => meant !== said && timesOf(meant, said) > 0;
    return column(`voted_${said}`, "count", (meant) => timesOf(meant, said), { title: `voted ${said}`, isMarked });
  };
  const columns = [column("label", "text", (meant) => meant), ...classes.map(voted)];
  const explanation = "A row counts their votes on the items with that label. Without gold, their own vote helped to choose it.";
  return [note(explanation), listOf(classes, columns, "Confusion matrix", "confusion")];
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
  if (!question.hasClasses) {
    const gap = (vote) => Number((vote.said - vote.meant).toFixed(label.decimals));
    votes.sort((a, b) => Math.abs(gap(b)) - Math.abs(gap(a)));
    const difference = column("difference", "number", gap, { decimals: label?.decimals });
    return [...parts, make("h3", {}, "Votes, the furthest from the rating first"), partial, list(votes, [difference])];
  }
  const chance = lookUp(question.items, "chance_right", place);
  const sureness = (vote) => chance?.value(vote) ?? 2; // gold comes first
  const wrong = votes.filter((vote) => vote.said !== vote.meant).sort((a, b) => sureness(b) - sureness(a));
  parts.push(make("h3", {}, "Confusion matrix"), total === null && partial);
  parts.push(...confusionTable(question, confusionsOf(question, annotator, votes)));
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
  const columns = acrossQuestions(questions, "annotators", annotator, ["flag", "votes", "accuracy", "severity", "noise"]);
  const overview = listOf(questions, columns, "Questions", "annotator");
  return [rowFacts(crowd.tables.everyone, annotator), overview, ...questions.map(section)];
}
