// Reading, showing and sorting the cells of a result.

export type Cell = string | number | bigint | null;

const STRING_OR_NUMBER = /"(?:[^"\\]|\\.)*"|-?\d[\d.eE+-]*|-?Infinity|NaN/g;
export const NUMBER_AS_TEXT = /^\s*[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?\s*$/i;
const LABEL_COLUMN = /(^|[^a-z])(id|year|yr|zip|code|no|key|rowid|phone)$|[a-z](Id|ID|Year|Code|No|Key)$/;
const MOST_DECIMALS = 6;
const collator = new Intl.Collator(undefined, { numeric: true });

/**
 * JSON.parse, but an integer that a double would round becomes a bigint, and Python's NaN and Infinity become text.
 * Text that is not JSON is returned as it is.
 */
export function parseExactly(text: string): any {
  const isLong = (token: string) => /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token));
  try {
    if (!/\d{16}|NaN|Infinity/.test(text)) return JSON.parse(text);
    const wrapped = text.replace(STRING_OR_NUMBER, (token) =>
      isLong(token) ? `{"\\u0000int":"${token}"}` : /^-?[IN]/.test(token) ? `"${token}"` : token,
    );
    return JSON.parse(wrapped, (_, value) => (value?.["\0int"] ? BigInt(value["\0int"]) : value));
  } catch {
    return text;
  }
}

export function pretty(value: unknown): string {
  if (typeof value === "string") return value;
  const marked = JSON.stringify(value, (_, item) => (typeof item === "bigint" ? `\0${item}` : item), 2);
  return marked.replace(/"\\u0000(-?\d+)"/g, "$1");
}

function asNumber(cell: Cell) {
  if (cell === "Infinity" || cell === "-Infinity") return Number(cell);
  return typeof cell === "number" || typeof cell === "bigint" ? cell : undefined;
}

export const isNumeric = (cells: Cell[]) =>
  cells.some((cell) => cell !== null) && cells.every((cell) => cell === null || asNumber(cell) !== undefined);

export const isLabelName = (name: string) => LABEL_COLUMN.test(name) || LABEL_COLUMN.test(name.toLowerCase());

/** One format for a whole column, so that its decimal points line up. Ids and years get no separators. */
export function formatter(name: string, cells: Cell[], locale?: string): (cell: Cell) => string {
  const numbers = cells.filter((cell) => typeof cell === "number");
  const areYears = numbers.every((number) => Number.isInteger(number) && number >= 1800 && number <= 2200);
  const isLabel = isLabelName(name) || (areYears && numbers.length > 1);
  // Binary noise may be dropped, but never a digit within the decimals that can be shown.
  const fits = (number: number, places: number) =>
    Math.abs(number - +number.toFixed(places)) <= Math.min(Math.abs(number) * 1e-11, 0.5 / 10 ** MOST_DECIMALS);
  let places = 0;
  while (places < MOST_DECIMALS && !numbers.every((number) => fits(number, places))) places++;
  const useGrouping = !isLabel;
  const usual = new Intl.NumberFormat(locale, {
    minimumFractionDigits: places,
    maximumFractionDigits: places,
    useGrouping,
  });
  return (cell) => {
    if (cell === null) return "NULL";
    if (typeof cell === "string") return cell;
    const size = Math.abs(Number(cell));
    const isExtreme = typeof cell === "number" && (size >= 1e21 || (size < 1e-3 && !fits(cell, places)));
    return isExtreme ? cell.toExponential(3) : usual.format(cell);
  };
}

/** SQLite's order of types: NULL, numbers, text. Text that is a number comes before other text, by its value. */
export function compare(first: Cell, second: Cell): number {
  const [a, b] = [asNumber(first), asNumber(second)];
  if (a !== undefined && b !== undefined) return a < b ? -1 : a > b ? 1 : 0;
  const rank = (cell: Cell) =>
    cell === null ? 0 : asNumber(cell) !== undefined ? 1 : NUMBER_AS_TEXT.test(String(cell)) ? 2 : 3;
  const byValue = rank(first) === 2 ? Number(first) - Number(second) : 0;
  return rank(first) - rank(second) || byValue || collator.compare(String(first), String(second));
}

export const plural = (count: number, noun: string) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;

export const dateAndTime = (at: string) => new Date(at).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

/** A number typed into a field is bound as a number, unless it would lose a leading zero or a digit. */
export function typed(text: string) {
  const number = Number(text);
  const plain = text
    .trim()
    .replace(/^(-?)\./, "$10.")
    .replace(/\.0*$|(\.\d*[1-9])0+$/, "$1");
  return `${number}` === plain && Number.isFinite(number) ? number : text;
}

export const isPlaceholder = (cell: Cell) => typeof cell === "string" && /^<BLOB: \d+ bytes>$/.test(cell);

/** A primary key as Datasette spells it in the address of a row, if these cells hold the whole of it. */
export function rowPath(key: Cell[]): string | undefined {
  const isWhole = (cell: Cell) =>
    typeof cell === "string"
      ? cell && !isPlaceholder(cell) && !/… \[cut: \d+ characters in all\]$|\ufffd/.test(cell)
      : typeof cell === "bigint" || Number.isSafeInteger(cell);
  const escape = (character: string) =>
    [...new TextEncoder().encode(character)]
      .map((byte) => `~${byte.toString(16).toUpperCase().padStart(2, "0")}`)
      .join("");
  const encode = (cell: Cell) => `${cell}`.replace(/[^\w -]/gu, escape).replaceAll(" ", "+");
  return key.every(isWhole) ? key.map(encode).join(",") : undefined;
}

export function when(at: string) {
  const date = new Date(at);
  const isToday = date.toDateString() === new Date().toDateString();
  return date.toLocaleString([], isToday ? { timeStyle: "short" } : { dateStyle: "medium" });
}
