import assert from "node:assert/strict";
import { test } from "node:test";
import type { Spec } from "../src/charts/chart.ts";
import { read, toTime } from "../src/charts/reading.ts";
import { shape } from "../src/charts/shape.ts";
import { suggest } from "../src/charts/suggest.ts";
import { describe, legendOf } from "../src/charts/words.ts";
import { type Cell, rowPath } from "../src/values.ts";

process.env.TZ = "America/Los_Angeles";

const table = (rows: Cell[][], columns = ["k", "v", "c"]) => ({
  columns: columns.slice(0, rows[0].length),
  rows,
  isCut: false,
});
const shaped = (type: Spec["type"], rows: Cell[][], more: Partial<Spec> = {}) =>
  shape({ ...table(rows), spec: { type, x: 0, y: 1, ...more } });
const pairs = (keys: Cell[], values?: Cell[]) => keys.map((key, index) => [key, values ? values[index] : 1]);
const range = (length: number) => [...Array(length).keys()];

test("times are in UTC unless they say otherwise, and impossible dates are none", () => {
  const noon = Date.UTC(2024, 2, 1, 12);
  for (const text of [
    "2024-03-01 12:00",
    "2024-03-01T12:00:00.000Z",
    "2024-03-01 13:00:00+01",
    "2024-03-01T06:30-0530",
  ])
    assert.equal(toTime(text), noon, text);
  assert.equal(toTime("2024-03"), Date.UTC(2024, 2));
  for (const text of ["2023-02-30", "2024-13", "03/01/2024", "", null, 2024]) assert.ok(isNaN(toTime(text)), `${text}`);
});

test("a column is read by what it holds", () => {
  const cases: [string, Cell[], string][] = [
    ["month", ["2024-01", "2024-02", null], "time"],
    ["week", ["2024-01", "2024-02"], "category"],
    ["period", [...range(13).map((n) => `2024-${`${n + 1}`.padStart(2, "0")}`)], "category"],
    ["year", ["2021", "2022"], "year"],
    ["ym", ["200512", "200601"], "time"],
    ["day", [20051231, 20060101], "time"],
    ["week", ["200501", "200502"], "number"],
    ["total", [200512, 200613], "number"],
    ["created_at", [1700000000, 1700003600], "time"],
    ["bytes", [1700000000, 1700003600], "number"],
    ["id", [9007199254740992n, 9007199254740993n], "category"],
    ["size", [1, 2, "large"], "category"],
  ];
  for (const [name, cells, kind] of cases) assert.equal(read(name, cells).kind, kind, name);
});

test("bars keep the query's order, and stand on a time axis only if they come in order", () => {
  assert.deepEqual(shaped("barY", pairs(["b", null, "a", ""])).categories, ["b", "NULL", "a", "(blank)"]);
  assert.deepEqual(shaped("barY", pairs([3, 1, 2])).categories, ["3", "1", "2"]);
  assert.equal(shaped("barY", pairs(["2024-01", "2024-02", "2024-05"])).kind, "time");
  assert.equal(shaped("barY", pairs(["2024-02", "2024-05", "2024-01"])).kind, "category");
});

test("what is missing is a gap and never a zero", () => {
  const { points, notes } = shaped("line", pairs([3, 1, 2, 4, null], [30, "10", null, 1.7e308, 5]));
  assert.deepEqual(
    points.map(({ value }) => value),
    [10, NaN, 30, NaN],
  );
  assert.deepEqual(notes, [
    "Not drawn: 1 row in which k is NULL or not a number.",
    "Not drawn: 2 rows in which v is NULL or not a number.",
  ]);
});

test("repeated places are added up in bars and left unjoined in lines, and both say so", () => {
  const rows = pairs(["a", "a", "b"], [1, 2, 4]);
  const [bars, line] = [shaped("barY", rows), shaped("line", rows)];
  assert.deepEqual(
    [bars.points.map(({ value }) => value), bars.notes],
    [[3, 4], ["Rows with the same k are added up."]],
  );
  assert.deepEqual([line.type, line.points.length, line.notes.length], ["dot", 3, 1]);
});

test("of too many bars, the longest are kept, unless the rows are ranked", () => {
  const bars = (rows: Cell[][]) => shape({ ...table(rows), spec: { type: "barY", x: 0, y: 1 } });
  const rising = range(70).map((n) => [`k${n}`, n + 1]);
  assert.deepEqual(bars(rising).categories.slice(0, 2), ["k0", "k1"]);
  const summed = bars([...rising, ["k3", 500], ["k4", -500]]);
  assert.deepEqual([summed.categories.slice(0, 3), summed.categories.at(-1)], [["k3", "k4", "k12"], "k69"]);
  assert.deepEqual(summed.notes[0], "Of 70 values of k, only the 60 with the longest bars are drawn.");
});

test("cuts are stated", () => {
  const many = shape({
    ...table(pairs(range(70).map((n) => `k${n}`))),
    isCut: true,
    total: 5000,
    spec: { type: "dot", x: 0, y: 1 },
  });
  assert.deepEqual(many.notes, [
    "This has only the first 70 of 5,000 rows.",
    "Only the first 60 of 70 values of k are drawn.",
  ]);
  assert.equal(many.points.length, 60);
});

test("cut rows are never added up, and a histogram's rows may stand for many", () => {
  for (const type of ["barX", "barY", "areaY", "waffleY", "histogram"] as const)
    assert.deepEqual(shape({ ...table(pairs([1, 2])), isCut: true, spec: { type, x: 0, y: 1 } }).points, []);
  const counts = pairs([0.5, 3, 40, null], [100, 20, 3, 2]);
  const each = counts.flatMap(([x, count]) => range(Number(count)).map(() => [x]));
  const [weighted, plain] = [shaped("histogram", counts, { weight: 1 }), shaped("histogram", each)];
  const bins = ({ points, notes }: typeof plain) => [points.map(({ at, value }) => [at, value]), notes];
  assert.deepEqual(bins(weighted), bins(plain));
});

test("small groups share grey, and big integers keep their digits", () => {
  const crowded = shaped(
    "barY",
    range(12).map((n) => ["a", n + 1, `g${n}`]),
    { color: 2 },
  );
  assert.deepEqual(
    legendOf(crowded)
      .map(({ label }) => label)
      .slice(-2),
    ["g3", "3 others"],
  );
  assert.equal(crowded.points.find(({ series }) => series === 9)!.value, 1 + 2 + 3);
  assert.match(describe(shaped("barY", [["a", 9007199254740993n]])), /Highest: 9,007,199,254,740,993 \(a\)/);
});

test("stacks and bins account for every row", () => {
  let seed = 7;
  const random = (below: number) => (seed = (seed * 48271) % 2147483647) % below;
  for (const round of range(100)) {
    const rows = range(1 + random(200)).map(() => [random(400) / 10 ** (round % 3), random(20) - 5, `g${random(14)}`]);
    const bins = shaped("histogram", rows);
    for (const { at, value } of bins.points) {
      const edge = (side: number) => +(at + (side * bins.step) / 2).toFixed(9);
      assert.equal(value, rows.filter(([x]) => +x >= edge(-1) && +x < edge(1)).length);
    }
    assert.equal(
      bins.points.reduce((sum, { value }) => sum + value, 0),
      rows.length,
    );
    const { points } = shaped("areaY", rows, { color: 2 });
    for (const [x] of rows) {
      const ends = points.filter(({ at }) => at === x).map(({ base, value }) => base + value);
      const sum = rows.reduce((total, row) => total + (row[0] === x ? +row[1] : 0), 0);
      assert.equal(Math.max(0, ...ends) + Math.min(0, ...ends), sum);
    }
  }
});

test("a table suggests its own chart", () => {
  const first = (columns: string[], rows: Cell[][]) => JSON.parse(JSON.stringify(suggest(table(rows, columns))));
  assert.deepEqual(
    first(
      ["id", "name", "total"],
      [
        [1, "a", 5],
        [2, "b", 7],
      ],
    ),
    { type: "barX", by: 1, value: 2 },
  );
  const monthly = [
    ["2024-01", "a", 1],
    ["2024-01", "b", 2],
    ["2024-02", "a", 3],
  ];
  assert.deepEqual(first(["month", "shop", "n"], monthly), { type: "line", by: 0, value: 2, color: 1 });
  assert.deepEqual(
    first(
      ["height", "weight"],
      [
        [1, 5],
        [2, 7],
      ],
    ),
    { type: "dot", by: 0, value: 1 },
  );
  assert.deepEqual(first(["price"], [[1], [2]]), { type: "histogram", by: 0 });
  assert.deepEqual(first(["name"], [["a"], ["b"]]), { type: "barX", by: 0 });
  const months = range(36).map((n) => [2021 + Math.floor(n / 12), `${1 + (n % 12)}`.padStart(2, "0"), n * 7]);
  assert.deepEqual(first(["year", "month", "sum"], months), { type: "line", by: 1, value: 2, color: 0 });
  const people = range(100).map((n) => [n, 1 + (n % 2), `p${n}`, `${+(n > 5)}`, `2021-03-06 15:53:3${n % 7}`]);
  assert.deepEqual(first(["id", "store_id", "name", "active", "last_update"], people), { type: "barX", by: 1 });
  const products = range(77).map((n) => [`p${n}`, n * 1.5, n % 9]);
  assert.deepEqual(first(["name", "price", "stock"], products), { type: "barX", by: 0, value: 2 });
});

test("a row's address is tilde-encoded, and only a whole key has one", () => {
  assert.equal(rowPath(["a/b, é.json~", 9007199254740993n, -1]), "a~2Fb~2C+~C3~A9~2Ejson~7E,9007199254740993,-1");
  for (const cell of [null, "", 1.5, "<BLOB: 2 bytes>", "ab… [cut: 9000 characters in all]"])
    assert.equal(rowPath([1, cell]), undefined);
});

test("a regular series is not joined across a long time with no rows", () => {
  const values = (type: Spec["type"], days: number[]) => {
    const { points, notes } = shaped(type, pairs(days.map((day) => `2024-03-${day}`)));
    return [points.map(({ value }) => value), notes.length];
  };
  for (const type of ["line", "areaY"] as const)
    assert.deepEqual(values(type, [10, 11, 12, 30]), [[1, 1, 1, NaN, 1], 1]);
  assert.deepEqual(values("line", [13, 14, 15, 18]), [[1, 1, 1, 1], 0], "a weekend");
  assert.deepEqual(values("line", [10, 11, 20, 30]), [[1, 1, 1, 1], 0], "readings at odd times");
});

test("dates in digits keep their spelling, and years as text are in order in a legend", () => {
  const rows = [
    [200512, 1, "1997"],
    [200601, 2, "1996"],
  ];
  const { points, series } = shaped("barY", rows, { color: 2 });
  assert.deepEqual(
    [points.map(({ label }) => label), series],
    [
      ["200512", "200601"],
      ["1996", "1997"],
    ],
  );
});
