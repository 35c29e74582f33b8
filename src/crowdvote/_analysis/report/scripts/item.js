// The card of an item: its kept text, its label on each question, and who voted what.

function rowFacts(table, place) {
  const row = table?.rowOf[place] ?? -1;
  if (row < 0) return null;
  // Explaining other annotators' flags would read as if this one had them.
  const flag = table.figures.find((own) => own.name === "flag");
  const terms = table.terms.filter(([term]) => !flag?.texts.includes(term) || flag.value(row) === term);
  const meanings = Object.assign(facts(terms), { className: "terms" });
  const glossary = make("details", { className: "glossary" }, make("summary", {}, "What these mean"), meanings);
  return make("div", {}, facts(table.figures.map((own) => [own.title, written(own, row)])), glossary);
}

// The named figures of an item or an annotator, with a row for each question. `subject` names the questions' tables.
function acrossQuestions(questions, subject, place, names) {
  const figureOf = (question, name) => lookUp(question[subject], name, () => place);
  const across = (name) => {
    const model = questions.map((question) => figureOf(question, name)).find((own) => own && own.value() !== null);
    return model && { ...model, value: (question) => figureOf(question, name)?.value() ?? null };
  };
  return [column("question", "text", (question) => question.name), ...names.map(across)];
}

function tallyOf(question, item) {
  const tally = new Map();
  for (const at of votesOn(question, item)) {
    const said = question.classes[question.label[at]];
    tally.set(said, (tally.get(said) ?? 0) + (question.times?.[at] ?? 1));
  }
  return [...tally].sort((a, b) => b[1] - a[1]);
}

// An annotator to a row and a question to a column.
function voteGrid(questions, item) {
  const answers = new Map();
  for (const question of questions) {
    for (const at of votesOn(question, item)) {
      const who = question.who[at];
      if (!answers.has(who)) answers.set(who, questions.map(() => []));
      answers.get(who)[questions.indexOf(question)].push(question.classes[question.label[at]]);
    }
  }
  const votes = questions.map((question, number) => {
    const label = question.hasClasses ? (labelOf(question, () => item)?.value() ?? null) : null;
    const said = (who) => answers.get(who)[number];
    const isMarked = (who) => label !== null && said(who).some((vote) => vote !== label);
    const name = crowd.isJob ? question.name : "vote";
    return column(name, "text", (who) => said(who).join(", ") || null, { title: name, isMarked });
  });
  const everyone = crowd.tables.everyone ?? questions[0].annotators;
  const about = ["accuracy", "flag", "severity"].map((name) => lookUp(everyone, name, (who) => who));
  const titled = about.map((own) => own && { ...own, title: `their ${own.title}` });
  return listOf([...answers.keys()], [idColumn("annotator", (who) => who), ...votes, ...titled], "Votes", "votes");
}

function itemCard(item) {
  const questions = crowd.questions.filter((question) => question.items.rowOf[item] >= 0);
  const about = questions.flatMap((question) => [...question.parts, ...question.kept]);
  const texts = new Map(about.map((own) => [`${own.name}\n${own.value(item)}`, [own.name, own.value(item)]]));
  const tallyText = (question) => tallyOf(question, item).map(([said, times]) => `\u2068${said}\u2069 (${times})`).join(", ");
  const parts = [facts([...texts.values()], "texts")];
  if (crowd.isJob) {
    const names = ["label", "rating", "chance_right", "fixed_by", "votes", "agreeing", "runner_up"];
    parts.push(listOf(questions, acrossQuestions(questions, "items", item, names), "Labels", "labels"));
  } else {
    parts.push(rowFacts(questions[0].items, item));
  }
  parts.push(make("h3", {}, "Who voted what"));
  if (!holdsVotes(item)) return [...parts, note("The page has no room for this item's votes. crowdvote convert writes them all.")];
  const named = questions.filter((question) => question.who);
  const hasClasses = named.some((question) => question.hasClasses);
  const tallied = questions.filter((question) => !question.who || (!crowd.isJob && hasClasses));
  parts.push(facts(tallied.map((question) => [question.name || "votes for each class", tallyText(question)])));
  if (!named.length) return [...parts, note("The input has counts, and does not say who voted.")];
  return [...parts, hasClasses && note("A vote in bold differs from the label."), voteGrid(named, item)];
}
