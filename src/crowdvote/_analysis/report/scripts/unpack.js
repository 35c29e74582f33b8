// Reading what contents.py wrote: a line of JSON, and then the bytes of its arrays.

async function unpack(id) {
  const text = atob(document.getElementById(id).textContent);
  const compressed = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) compressed[at] = text.charCodeAt(at);
  const stream = new Response(compressed).body.pipeThrough(new DecompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  const end = bytes.indexOf(10);
  const arrays = bytes.subarray(end + 1);
  const revive = (_, value) => (Array.isArray(value?.array) ? readArray(arrays, ...value.array) : value);
  return JSON.parse(new TextDecoder().decode(bytes.subarray(0, end)), revive);
}

function readArray(bytes, start, length, width) {
  if (width === 1) return bytes.subarray(start, start + length);
  const values = width > 4 ? new Float64Array(length) : new Uint32Array(length);
  for (let plane = 0; plane < width; plane++) {
    const [first, worth] = [start + plane * length, 256 ** plane];
    for (let at = 0; at < length; at++) values[at] += bytes[first + at] * worth;
  }
  return values;
}

// A function from a row to its value, or to null for an empty cell.
function cellReader({ codes, texts, steps, lowest, exponent }) {
  if (codes) return (row) => texts[codes[row] - 1] ?? null;
  return (row) => (steps[row] ? Number(`${lowest + steps[row] - 1}e${-exponent}`) : null);
}
