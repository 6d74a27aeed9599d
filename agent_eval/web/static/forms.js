// Reading a form as JSON. Its markup says what shape to give:
//   data-type      map, list, or a way to read one control
//   data-at        the keys of a value in its map; without it, the key is the row's [data-key] control
//   data-optional  leave it out when it is empty
//   data-single    a list of one stands for its item
//   data-when      hidden, and so left out, unless its scope's [data-switch] has one of these values

// JavaScript would round a long id.
const exactly = (_, value, context) =>
  typeof value === "number" && JSON.rawJSON ? JSON.rawJSON(context.source) : value;

function jsonOrText(text) {
  try {
    return JSON.parse(text, exactly);
  } catch {
    if (/^\s*[[{]/.test(text)) throw new Error(`This is not valid JSON: ${text}\nTo give it as text, put it in double quotes.`);
    return text;
  }
}

const split = (text, separator) => text.split(separator).map((item) => item.trim()).filter(Boolean);

const isEmpty = (value) => value === "" || (typeof value === "object" && value && !Object.keys(value).length);

function parts(node) {
  return [...node.querySelectorAll("[data-type]")].filter(
    (part) =>
      part.parentElement.closest("[data-type]") === node &&
      !part.closest("[hidden]") &&
      (part.type !== "checkbox" || part.checked),
  );
}

function readMap(node) {
  const map = Object.create(null);
  for (const part of parts(node)) {
    const keys = part.dataset.at ? JSON.parse(part.dataset.at) : [part.closest(".row").querySelector("[data-key]").value];
    const last = keys.pop();
    const value = last === "" ? "" : read(part);
    if (last === "" || ("optional" in part.dataset && isEmpty(value))) continue;
    const parent = keys.reduce((inner, key) => (inner[key] ??= Object.create(null)), map);
    if (last in parent) throw new Error(`'${last}' stands twice.\nRemove one of the two.`);
    parent[last] = value;
  }
  return map;
}

function readList(node) {
  const items = parts(node).map(read);
  return "single" in node.dataset && items.length === 1 ? items[0] : items;
}

function readExpectation(node) {
  const [operator, operand] = [...node.children].map((control) => control.value);
  if (operator === "equal") {
    const value = jsonOrText(operand);
    return typeof value === "string" ? value.replace(/^~/, "~~") : value;
  }
  if (node.lastElementChild.hidden) return `~${operator}`;
  return `~${operator}:${operator === "in" && !operand.trim().startsWith("[") ? `[${operand}]` : operand}`;
}

const readers = {
  map: readMap,
  list: readList,
  expectation: readExpectation,
  text: (control) => control.value,
  json: (control) => jsonOrText(control.value),
  words: (control) => split(control.value, ","),
  lines: (control) => split(control.value, "\n"),
};

export const read = (node) => readers[node.dataset.type](node);

export function showChosen() {
  for (const part of document.querySelectorAll("[data-when]")) {
    const chosen = part.closest(".scope").querySelector("select[data-switch], [data-switch]:checked");
    part.hidden = !part.dataset.when.split(" ").includes(chosen.value);
  }
}
