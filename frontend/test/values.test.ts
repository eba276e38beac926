import assert from "node:assert/strict";
import { test } from "node:test";
import { type Cell, compare, formatter, parseExactly, pretty, typed } from "../src/values.ts";

const shown = (name: string, cells: Cell[]) => cells.map(formatter(name, cells, "en-US"));

test("long integers keep every digit, and digits inside text stay text", () => {
  const parsed = parseExactly(
    '[9223372036854775801, "9223372036854775801 \\" 1", 0.12345678901234567, -9007199254740993]',
  );
  assert.deepEqual(parsed, [9223372036854775801n, '9223372036854775801 " 1', 0.12345678901234567, -9007199254740993n]);
  assert.equal(pretty({ n: parsed[0] }), '{\n  "n": 9223372036854775801\n}');
});

test("a column's numbers share their decimals, without binary noise", () => {
  assert.deepEqual(shown("total", [523.0600000000003, 1195.1, null]), ["523.06", "1,195.10", "NULL"]);
  assert.deepEqual(shown("mean", [1 / 3, 1.2e-9]), ["0.333333", "1.200e-9"]);
  assert.deepEqual(shown("n", [9223372036854775801n]), ["9,223,372,036,854,775,801"]);
});

test("ids and years get no separators", () => {
  for (const name of ["TrackId", "vendor_id", "ID", "year"]) assert.deepEqual(shown(name, [12345]), ["12345"]);
  assert.deepEqual(shown("y", [2023, 2024]), ["2023", "2024"]);
  assert.deepEqual(shown("paid", [12345]), ["12,345"]);
});

test("cells sort as in SQLite", () => {
  const sorted: Cell[] = [null, "-Infinity", 2, 10, 9223372036854775801n, 9223372036854775802n, "Infinity", "a", "B"];
  assert.deepEqual([...sorted].reverse().sort(compare), sorted);
});

test("large numbers keep their decimals", () => {
  assert.deepEqual(shown("total", [1234567890123.45]), ["1,234,567,890,123.45"]);
  assert.deepEqual(shown("total", [12345678901234.5]), ["12,345,678,901,234.5"]);
  assert.deepEqual(shown("total", [1234567890123.45, 0.125]), ["1,234,567,890,123.450", "0.125"]);
});

test("numbers stored as text sort by value", () => {
  const sorted: Cell[] = [null, 7, "-10.00", "-2.00", "0.125", "0.25", "0.5", "0.9", "10", "1e3", "a2", "a10"];
  assert.deepEqual([...sorted].reverse().sort(compare), sorted);
});

test("a result with Python's NaN or Infinity keeps its other keys", () => {
  assert.deepEqual(parseExactly('{"n": [NaN, Infinity, -Infinity], "_html": "<b>NaN</b>"}'), {
    n: ["NaN", "Infinity", "-Infinity"],
    _html: "<b>NaN</b>",
  });
  assert.equal(parseExactly("NaN is not a number"), "NaN is not a number");
});

test("the noise of a long sum is dropped", () => {
  assert.equal(formatter("amount", [33927.04000000372], "en-US")(33927.04000000372), "33,927.04");
});

test("a number in a field is bound as one however it is spelt, and a code stays text", () => {
  const numbers = { "1000.50": 1000.5, " 500 ": 500, ".5": 0.5, "-.5": -0.5, "2.0": 2, "100": 100, "0.0": 0 };
  for (const [text, number] of Object.entries(numbers)) assert.equal(typed(text), number);
  for (const text of ["", " ", ".", "01307", "0x10", "12E3", "9007199254740993", "1.0.0", "Infinity", "a "])
    assert.equal(typed(text), text);
});
