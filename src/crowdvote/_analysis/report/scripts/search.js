// Finding an item or an annotator, and opening its card.

const MOST_FOUND = 20;
const card = document.getElementById("card");
const trail = []; // the cards that led to the open one

function showCard() {
  const { kind, place, question } = trail.at(-1);
  const title = document.getElementById("card-title");
  const parts = kind === "item" ? itemCard(place) : annotatorCard(place, question);
  title.replaceChildren(kind === "item" ? "Item " : "Annotator ", make("bdi", {}, crowd.names[kind][place]));
  document.getElementById("card-body").replaceChildren(...parts.filter(Boolean));
  document.getElementById("back").hidden = trail.length < 2;
  if (!card.open) card.showModal();
  card.scrollTop = 0;
  title.focus();
}

// An open card is one step of the browser's history, so that the browser's Back closes it.
let isLeaving = false; // going back takes a moment, in which another card may open

function enterHistory() {
  if (!isLeaving && !history.state?.isCard) history.pushState({ isCard: true }, "");
}

function startCards() {
  if (history.state?.isCard) history.replaceState(null, ""); // reloaded with a card open
  document.getElementById("close").onclick = () => card.close();
  document.getElementById("back").onclick = () => {
    trail.pop();
    showCard();
  };
  card.onclose = () => {
    if (card.open || isLeaving || !history.state?.isCard) return;
    isLeaving = true;
    history.back();
  };
  addEventListener("popstate", () => {
    if (isLeaving) {
      isLeaving = false;
      if (card.open) enterHistory();
    } else if (history.state?.isCard && trail.length) showCard();
    else card.close();
  });
}

function opener(kind, place, question) {
  const onclick = () => {
    if (!card.open) trail.length = 0;
    trail.push({ kind, place, question });
    enterHistory();
    showCard();
  };
  return make("button", { className: "link", onclick }, crowd.names[kind][place]);
}

let searchable; // made at the first search

// Exact ids come first, then ids that hold the query, then items whose kept text does.
// "item 50" also finds the item "50", as the page itself calls it so.
function find(query) {
  const { texts, questions } = crowd.keptTexts;
  searchable ??= { annotator: crowd.names.annotator.map(folded), item: crowd.names.item.map(folded), texts: texts.map(folded) };
  const [exact, named, partly, byText] = [[], [], [], []];
  const words = query.split(/\s+/);
  const isMatch = searchable.texts.map((text) => words.every((word) => text.includes(word)));
  const keptCodes = questions.flat().map(([, codes]) => codes);
  for (const kind of ["annotator", "item"]) {
    const id = words[0] === kind && words.length > 1 ? query.slice(kind.length).trim() : query;
    searchable[kind].forEach((name, place) => {
      if (name.includes(id)) return (name === query ? exact : name === id ? named : partly).push({ kind, place });
      const codes = kind === "item" && keptCodes.find((own) => isMatch[own[place] - 1]);
      if (codes) byText.push({ kind, place, text: texts[codes[place] - 1] });
    });
  }
  return exact.concat(named, partly, byText);
}

function startSearch() {
  const box = document.getElementById("search");
  const [input, status, list] = ["input", "p", "ul"].map((tag) => box.querySelector(tag));
  const entry = ({ kind, place, text }) => {
    const preview = text && make("bdi", { className: "note" }, shortened(text, LONGEST_PREVIEW));
    return make("li", {}, `${kind} `, opener(kind, place), " ", preview);
  };
  input.oninput = () => {
    const query = folded(input.value.trim());
    const found = query ? find(query) : [];
    list.replaceChildren(...found.slice(0, MOST_FOUND).map(entry));
    const more = found.length > MOST_FOUND ? ` These are the first ${MOST_FOUND}; a table's filter lists them all.` : "";
    const where = document.getElementById("limits") ? " in the part of the crowd that this page holds" : "";
    status.textContent = query && `Found ${withCommas(found.length)}${where}.${more}`;
  };
  input.onkeydown = (event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    event.preventDefault();
    list.querySelector("button")?.click();
  };
  box.hidden = false;
}
