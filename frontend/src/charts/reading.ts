// What a column holds, as far as an axis cares. SQLite has no type for dates, and lets text stand among numbers.
import { type Cell, isLabelName, NUMBER_AS_TEXT } from "../values.ts";

const ISO = /^(\d{4}-\d\d)(-\d\d)?(?:[ T](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(Z|UTC|[-+]\d\d(?::?\d\d)?)?)?$/;
const TIME_NAME = /(^|_)(time|timestamp|date|datetime|ts|epoch|created|updated)$|_at$|[a-z](Time|Date|At)$/;
const MOSTLY = 0.9;
export const DAY = 86_400_000;

export interface Reading {
  kind: "time" | "year" | "number" | "category";
  /** NaN for a cell that has no place on this axis. */
  place: (cell: Cell) => number;
}

export function toNumber(cell: Cell): number {
  const number = cell === null || (typeof cell === "string" && !NUMBER_AS_TEXT.test(cell)) ? NaN : Number(cell);
  return Math.abs(number) < 1e300 ? number : NaN; // anything larger stands for infinity, and its sums would overflow
}

/** A time with no zone is in UTC, as it is for SQLite. */
export function toTime(cell: Cell): number {
  const [, month, day = "-01", time = "00:00", zone = "Z"] = (typeof cell === "string" && ISO.exec(cell)) || [];
  // Date.parse would take February 30 as a day in March.
  if (!month || new Date(month + day).getUTCDate() !== -Number(day)) return NaN;
  const offset = /\d/.test(zone) ? `${zone.slice(0, 3)}:${zone.length > 3 ? zone.slice(-2) : "00"}` : "Z";
  return Date.parse(`${month}${day}T${time}${offset}`);
}

/** 202405 or 20240531, as strftime and data warehouses write them. */
const fromDigits = (cell: Cell) =>
  toTime(/^((?:19|20)\d\d)(\d\d)(\d\d)?$/.exec(`${cell}`)?.slice(1).filter(Boolean).join("-") ?? null);

export function read(name: string, cells: Cell[]): Reading {
  const present = [...new Set(cells)].filter((cell) => cell !== null && cell !== "");
  const fits = (place: Reading["place"]) =>
    present.length > 0 && present.filter((cell) => !isNaN(place(cell))).length >= MOSTLY * present.length;
  // 2024-05 may as well be the fifth week.
  const areWeeks = present.some((cell) => /^\d{4}-(00|1[3-9]|[2-5]\d)$/.test(`${cell}`));
  if (fits(toTime) && !areWeeks && !(/week/i.test(name) && `${present[0]}`.length === 7))
    return { kind: "time", place: toTime };
  if (
    present.length > 1 &&
    present.every((cell) => !isNaN(fromDigits(cell))) &&
    !/week/i.test(name) &&
    !isLabelName(name)
  )
    return { kind: "time", place: fromDigits };
  const numbers = present.map(toNumber).filter((number) => !isNaN(number));
  // Integers that a double cannot tell apart would be drawn as one.
  const wouldMerge = present.some((cell) => typeof cell === "bigint") && new Set(numbers).size < numbers.length;
  if (!fits(toNumber) || wouldMerge) return { kind: "category", place: () => NaN };
  const within = (low: number, high: number) => numbers.every((number) => number >= low && number <= high);
  const factor = !TIME_NAME.test(name) ? 0 : within(6e8, 4e9) ? 1000 : within(6e11, 4e12) ? 1 : 0;
  if (factor) return { kind: "time", place: (cell) => toNumber(cell) * factor };
  const areYears = numbers.every(Number.isInteger) && (/year|yr/i.test(name) ? within(1000, 2999) : within(1900, 2100));
  return { kind: areYears ? "year" : "number", place: toNumber };
}

/** A number that it makes sense to add up, unlike an id or a year. */
export const isMeasure = (name: string, cells: Cell[]) => !isLabelName(name) && read(name, cells).kind === "number";
