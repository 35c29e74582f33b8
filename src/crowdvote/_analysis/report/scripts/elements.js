// Building elements. A string only ever becomes a text node, so users' text is never markup.

function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(Boolean));
  return element;
}

const note = (text) => make("p", { className: "note" }, text);
const withCommas = (number) => number.toLocaleString("en-US");
const counted = (number, noun) => `${withCommas(number)} ${noun}${number === 1 ? "" : "s"}`;
const upTo = (length) => Array.from({ length }, (_, place) => place);
const folded = (text) => text.normalize("NFKC").toLowerCase();
const graphemes = new Intl.Segmenter();

function shortened(text, most) {
  if (text.length <= most) return text;
  return `${text.slice(0, graphemes.segment(text).containing(most).index)}…`;
}

// `pairs` are names and values. Those without a value are left out.
function facts(pairs, className = "") {
  const entries = pairs.filter(([, value]) => value);
  const entry = ([name, value]) => make("div", {}, make("dt", {}, name), make("dd", {}, value));
  return make("dl", { className: `facts ${className}` }, ...entries.map(entry));
}
