import csv
import io
import json
import random
import zipfile
from datetime import date, datetime, time, timedelta

import openpyxl
import pytest
import xlsxwriter
import xlwt

from datasette_agent.data.cells import to_csv
from datasette_agent.data.errors import DataError
from datasette_agent.data.files import merges, source, workbooks
from datasette_agent.data.files.folders import make_private
from datasette_agent.data.files.staging import stage, staged_in
from datasette_agent.data.files.tables import Ambiguous, names_for, tables_of
from datasette_agent.storage import data_folder

CLEAN = "name,zip,amount,day\nJosé Muñoz,01234,1234.5,2026-03-25\nZoë,10115,-17.25,2026-01-04\n"
TYPES = {"name": "text", "zip": "text", "amount": "real", "day": "date"}
ROWS = [("José Muñoz", "01234", 1234.5, "2026-03-25"), ("Zoë", "10115", -17.25, "2026-01-04")]
GERMAN = "name;zip;amount;day\r\nJosé Muñoz;01234;1.234,50;25.03.2026\r\nZoë;10115;-17,25;04.01.2026\r\n"


class Read:
    def __init__(self, table, notes):
        self.name, self.notes = table.name, " ".join(notes + table.notes)
        self.types = {column.name: column.type for column in table.columns}
        self.rows = [row for batch in table.batches() for row in batch]


@pytest.fixture
def read_all(tmp_path):
    def read(content, name="sales.csv", **choices):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        stage(tmp_path / name, name, tmp_path, lambda _: None)
        staged = staged_in(tmp_path)
        return [Read(table, staged.notes) for table in tables_of(staged, names_for(staged, []), [*choices.items()])]

    return read


@pytest.fixture
def read(read_all):
    return lambda *arguments, **choices: read_all(*arguments, **choices)[0]


def column(*values):
    return "key\tvalue\n" + "".join(f"k\t{value}\n" for value in values)


def saved(book):
    book.save(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "note"),
    [
        (CLEAN, ""),
        (CLEAN.encode("utf-8-sig"), ""),
        (CLEAN.replace(",", "\t").encode("utf-16"), ""),
        (CLEAN.replace("é", "e\u0301").replace("\n", "\r"), ""),
        (CLEAN.replace(",", ", ").replace("\n", ",\n\n,,,\n"), ""),
        (CLEAN.replace(",", "|"), ""),
        (CLEAN.encode("cp1252"), "read as Windows-1252"),
        (GERMAN.encode("cp1252"), '"1.234,50" is read as 1234.5'),
        (f"sep=;\n{GERMAN}", '"25.03.2026" is read as 2026-03-25'),
        (f"Umsatz, 2026\n\n{GERMAN}", 'above the table: "Umsatz, 2026"'),
        (f"Sales,,,\nExported:,2026-04-01\nBy:,Accounts\n{CLEAN}", '"By:, Accounts"'),
        (f"{CLEAN}Total,,1217.25,\nSource: the ledger\n", 'sum of the rows above: "Total, 1217.25"'),
        (f"{CLEAN}\nAll amounts in euros\n", 'below the table: "All amounts in euros"'),
        (CLEAN.replace("1234.5", '"$1,234.50"').replace("-17.25", "($17.25)"), '"$1,234.50"'),
        (CLEAN.replace("2026-03-25", "3/25/2026").replace("2026-01-04", "1/4/2026"), "3/25/2026"),
        (CLEAN.replace("2026-03-25", "25-Mar-26").replace("2026-01-04", '"January 4th, 2026"'), "1969 to 2068"),
    ],
)
def test_untidy_files_give_the_table_of_the_clean_one_and_say_what_was_done(read, content, note):
    table = read(content)
    assert (table.name, table.types, table.rows) == ("sales", TYPES, ROWS)
    assert note in table.notes and bool(note) == bool(table.notes)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Москва, Россия", "cp1251"),
        ("Łukasz z Łodzi i Małgorzata z Gdańska", "cp1250"),
        ("東京の田中さん", "cp932"),
        ("é", "utf-8"),
    ],
)
def test_other_windows_encodings_even_when_they_first_show_late(read, text, encoding):
    assert read(column(*["plain"] * 40_000, text).encode(encoding)).rows[-1] == ("k", text)


@pytest.mark.parametrize(
    "values",
    [
        ["7", "007"],
        ["1", "9223372036854775808"],
        ["0.5", "9007199254740993"],
        ["0.5", "0.12345678901234567890123"],
        ["+4915112345678", "+12025550143"],
        ["555 123 456", "555 987 654"],
        ["12E3", "45E1"],
        ["1e+999", "1"],
        ["$5", "€5"],
        ["1.5", "2,5"],
        ["1.2.24", "1.3.10"],
        ["25/03/2026", "03/25/2026"],
        ["30/02/2026", "25/03/2026"],
        ["NA", "DE"],
        ['"Hi" she said', "5'3\""],
    ],
    ids=str,
)
def test_what_would_be_harmed_as_a_number_or_a_date_stays_text(read, values):
    table = read(column(*values))
    assert (table.types["value"], [value for _, value in table.rows]) == ("text", values)


@pytest.mark.parametrize(
    ("values", "stored"),
    [
        (["9223372036854775807", "n/a", "-3"], [2**63 - 1, None, -3]),
        (["1,234", "1,234,567"], [1234, 1234567]),
        (["1,234", "0,5"], [1.234, 0.5]),
        (["1.234", "0.10000000000000001", "1.5E+03"], [1.234, 0.1, 1500.0]),
        (["1\u00a0234,5 €", "\u22122", "3-"], [1234.5, -2, -3]),
        (["03.04.2026", "05.06.2026"], ["2026-04-03", "2026-06-05"]),
        (["01/01/2026", "02/02/2026"], ["2026-01-01", "2026-02-02"]),
        (["3/25/2026 2:05 PM", "3/4/2026 12:00:01 am"], ["2026-03-25 14:05:00", "2026-03-04 00:00:01"]),
        (["2026-03-25T10:00:00Z", "2026/3/4"], ["2026-03-25T10:00:00Z", "2026-03-04"]),
    ],
    ids=str,
)
def test_one_value_can_settle_a_whole_column(read, values, stored):
    assert [value for _, value in read(column(*values)).rows] == stored


def test_the_last_row_counts_as_much_as_the_first(read):
    table = read("code,day,n\n" + "12,03/04/2026,1\n" * 20_000 + "007,03/25/2026,1.5\n")
    assert (table.types, table.rows[0]) == ({"code": "text", "day": "date", "n": "real"}, ("12", "2026-03-04", 1))
    assert 'code stays text, because of "007"' in table.notes


@pytest.mark.parametrize(
    ("value", "family", "meanings"),
    [
        ("03/04/2026", "date", {"dmy": "2026-04-03", "mdy": "2026-03-04"}),
        ("25-03-26", "date", {"dmy": "2026-03-25", "ymd": "2025-03-26"}),
        ("1,234", "number", {"point": 1234, "comma": 1.234}),
        ("1.234", "number", {"point": 1.234, "comma": 1234}),
        ("555.123.456", "number", {"comma": 555123456}),
    ],
)
def test_an_ambiguity_is_named_until_it_is_settled(read, value, family, meanings):
    with pytest.raises(Ambiguous, match=f'sales.csv, "{value}" in the column value could be .* or ') as raised:
        read(column(value))
    assert raised.value.meanings == meanings
    for choice, stored in (meanings | {"text": value}).items():
        assert read(column(value), **{family: choice}).rows == [("k", stored)]


def test_other_columns_and_the_delimiter_settle_an_ambiguity(read):
    assert read("a;b;c;d\n1.234;0,5;03/04/2026;25/04/2026\n").rows == [(1234, 0.5, "2026-04-03", "2026-04-25")]
    assert read("a,b\n1.234,555.123.456\n").rows == [(1.234, "555.123.456")]
    with pytest.raises(Ambiguous):
        read('a,b\n1.234,"1,2"\n')


@pytest.mark.parametrize(
    ("content", "names", "rows"),
    [
        ("a,A,,b\n1,2,3,4\n", ["a", "A_2", "column_3", "b"], [(1, 2, 3, 4)]),
        ("a,b\n1\n2,3,x\n4\n", ["a", "b", "column_3"], [(1, None, None), (2, 3, "x"), (4, None, None)]),
        ("name,age\nAl,3\nBo Li\n", ["name", "age"], [("Al", 3), ("Bo Li", None)]),
        ("firm,sales\nShell,10\nTotal,7\n", ["firm", "sales"], [("Shell", 10), ("Total", 7)]),
        ("x,1.5\ny,2.5\n", ["column_1", "column_2"], [("x", 1.5), ("y", 2.5)]),
        ("land,2025,2026\nNO,1,2\n", ["land", "2025", "2026"], [("NO", 1, 2)]),
        (",n\n0,5\n1,6\n", ["column_1", "n"], [(0, 5), (1, 6)]),
        ("amount\n1,5\n2,25\n", ["amount"], [(1.5,), (2.25,)]),
        ("city\nSan José\nLa Paz\n", ["city"], [("San José",), ("La Paz",)]),
        ("name\nLi, Bo\nAl\nNg, Jo\n", ["name"], [("Li, Bo",), ("Al",), ("Ng, Jo",)]),
        ("a,b,c\nx,,\ny,,\nz,u,v\nw,u,v\n", [*"abc"], [("x", None, None), ("y", None, None), (*"zuv",), (*"wuv",)]),
        ("a,b\n", ["a", "b"], []),
    ],
)
def test_no_row_and_no_cell_is_lost(read, content, names, rows):
    table = read(content)
    assert (list(table.types), table.rows) == (names, rows)


@pytest.mark.parametrize("seed", range(40))
def test_what_the_csv_module_writes_comes_back(read, seed):
    chance = random.Random(seed)
    makers = [
        lambda: chance.randrange(-(2**63), 2**63),
        lambda: chance.uniform(-1, 1) * 10 ** chance.randrange(-20, 20),
        lambda: f"0{chance.randrange(1000)}",
        lambda: str(date(2000, 1, 1) + timedelta(chance.randrange(9999))),
        lambda: "x" + "".join(chance.choices(",;|\t\n\\'é \"", k=chance.randrange(6))) + "y",
    ]
    columns = chance.choices(makers, k=chance.randrange(2, 7))
    rows = [tuple(make() for make in columns) for _ in range(chance.randrange(3, 300))]
    writer = csv.writer(file := io.StringIO(), delimiter=chance.choice(",;\t"))
    writer.writerows([[f"c{number}" for number in range(len(columns))], *rows])
    assert read(file.getvalue()).rows == rows


RECORDS = [dict(zip(TYPES, row, strict=True)) for row in ROWS]


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(RECORDS),
        json.dumps(RECORDS, indent=2, ensure_ascii=False).encode("utf-16"),
        "\n\n".join(map(json.dumps, RECORDS)).encode("utf-8-sig"),
        json.dumps({"count": 2, "results": RECORDS, "next": None}),
        json.dumps([list(TYPES), *ROWS]),
    ],
)
def test_json_in_its_usual_shapes(read, content):
    table = read(content, "sales.json")
    assert (table.name, table.types, table.rows) == ("sales", TYPES, ROWS)


def test_half_a_surrogate_pair_and_a_lone_object(read):
    assert read('{"\\ud800": "\\ud800"}\n{}', "a.jsonl").types == {"?": "text"}
    assert read('{\n"a": {"b": {}}, "c": [1]}', "a.json").rows == [('{"b":{}}', "[1]")]


@pytest.mark.parametrize("layout", ["[{},{}]", "{}\n{}"])
def test_json_keeps_its_types_its_digits_and_what_is_nested(read, layout):
    first = '{"id": "12", "big": 123456789012345678901, "on": true, "tags": [1.5, {"a": "é"}], "mixed": 1, "e": ""}'
    table = read(layout.format(first, '{"late": 0.1234567890123456789012, "mixed": "x", "on": false}'), "a.json")
    assert table.rows == [
        ("12", "123456789012345678901", 1, '[1.5,{"a":"é"}]', "1", "", None),
        (None, None, 0, None, "x", None, "0.1234567890123456789012"),
    ]


def test_each_sheet_of_a_workbook_is_a_table(read_all):
    book = openpyxl.Workbook()
    book.active.title, other, hidden = "Q1", book.create_sheet("Q 2"), book.create_sheet("Workings")
    book.create_sheet("Empty")
    hidden.sheet_state, hidden["A1"] = "hidden", "x"
    for row in [["Sales"], [], [None, *TYPES], *([None, n, int(z), a, date.fromisoformat(d)] for n, z, a, d in ROWS)]:
        book.active.append(row)
    book.active["C4"].number_format = book.active["C5"].number_format = "00000"
    other.append(["at", "clock", "took", "sum", "n"])
    other.append([datetime(2026, 3, 4), time(9, 30), timedelta(hours=26), "=1+1", 1.234])
    other.append([datetime(2026, 3, 4, 5, 6, 7), None, None, None, "#N/A"])
    first, second = read_all(saved(book), "sales.xlsx")
    assert (first.name, first.types, first.rows, second.name) == ("sales_Q1", TYPES, ROWS, "sales_Q_2")
    assert second.rows == [
        ("2026-03-04 00:00:00", "09:30:00", "26:00:00", None, 1.234),
        ("2026-03-04 05:06:07", None, None, None, None),
    ]
    assert all(words in second.notes for words in ('hidden sheet "Workings"', "no saved result", '"#N/A" is read as'))


def test_a_long_workbook_with_shared_and_formatted_texts_as_excel_saves_it(read):
    rows = [(number, f"é\r\n{number % 3_000}") for number in range(5_000)]
    with xlsxwriter.Workbook(file := io.BytesIO(), {"date_1904": True}) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([("n", "t", "day"), *rows]):
            sheet.write_row(number, 0, row)
        sheet.write_formula("A2", "=1-1", None, 0)
        sheet.write_rich_string("B2", "two ", book.add_format({"bold": True}), "runs")
        sheet.write_datetime("C2", date(2026, 3, 4), book.add_format({"num_format": 14}))
        sheet.write_url("B3", "https://example.com", string=rows[1][1])
    expected = [(0, "two runs", "2026-03-04"), *((*row, None) for row in rows[1:])]
    assert read(file.getvalue(), "many.xlsx").rows == expected


@pytest.mark.parametrize("is_inline", [False, True])
def test_each_kind_of_cell_with_shared_or_inline_texts(read, is_inline):
    with xlsxwriter.Workbook(file := io.BytesIO(), {"constant_memory": is_inline}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["text", "gap", "yes", "small", "said", "never"])
        sheet.write_row(1, 0, [" a\x01b ", None, True, 1e-7])
        sheet.write_formula(1, 4, '="x"', None, "x")
        sheet.write_number(1, 5, 1e15, book.add_format({"num_format": 14}))
        sheet.write_row(2, 0, ["c", " ", False, 2])
    rows = [("a\x01b", None, 1, 1e-7, "x", "#VALUE!"), ("c", None, 0, 2, None, None)]
    assert read(file.getvalue(), "kinds.xlsx").rows == rows


def test_a_workbook_with_iso_dates(read):
    (book := openpyxl.Workbook(iso_dates=True)).active.append(["day", "n"])
    book.active.append([date(2026, 3, 4), 1])
    assert read(saved(book), "days.xlsx").rows == [("2026-03-04", 1)]


def test_the_old_excel_format(read):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Sales")
    for number, row in enumerate([TYPES, *([*row[:3], date.fromisoformat(row[3])] for row in ROWS)]):
        for position, value in enumerate(row):
            sheet.write(number, position, value, xlwt.easyxf(num_format_str="d/m/yy" if position == 3 else "General"))
    table = read(saved(book), "sales.xls")
    assert (table.types, table.rows) == (TYPES, ROWS)


@pytest.fixture(params=["xlsx", "xls"])
def read_merged(request, read, monkeypatch):
    monkeypatch.setattr(workbooks, "CHUNK_BYTES", 17)  # so that every tag is cut

    def read_merged(rows, *ranges):
        if request.param == "xlsx":
            book = openpyxl.Workbook()
            for row in rows:
                book.active.append(row)
            for cells in ranges:
                book.active.merge_cells(cells)
        else:
            sheet = (book := xlwt.Workbook()).add_sheet("Sheet", cell_overwrite_ok=True)
            for left, top, right, bottom in map(openpyxl.utils.range_boundaries, ranges):
                sheet.merge(top - 1, bottom - 1, left - 1, right - 1)
            for number, row in enumerate(rows):
                for position, value in enumerate(row):
                    sheet.write(number, position, value)
        return read(saved(book), f"sales.{request.param}")

    return read_merged


def test_merged_text_fills_its_rows_and_a_merged_number_counts_once(read_merged, monkeypatch):
    rows = [["Sales"], ["Region", "City", "Budget"], ["Europe", "Oslo", 10], [None, "Rome"], ["Asia", "Pune", "7"]]
    rows += [[None, "Kobe"], [], ["Source: us"]]
    ranges = ["A5:A7", "C5:C6", "A1:C1", "A3:A4", "C3:C4", "A8:C8"]
    table = read_merged(rows, *ranges)
    assert list(table.types) == rows[1]
    assert table.rows == [("Europe", "Oslo", 10), ("Europe", "Rome", None), ("Asia", "Pune", 7), ("Asia", "Kobe", None)]
    assert all(words in table.notes for words in ('"Europe". It is repeated', "fills 2 cells", "leaves 2 cells NULL"))
    monkeypatch.setattr(merges, "MOST_MERGES", 5)
    table = read_merged(rows, *ranges)
    assert table.rows[1] == (None, "Rome", None) and "over 5 merged ranges" in table.notes


@pytest.mark.parametrize(
    ("head", "ranges", "names"),
    [
        ([["Region", 2026], [None, "Plan", "Actual"]], ["A1:A2", "B1:C1"], ["2026 Plan", "2026 Actual"]),
        ([["Title"], [None, "Sales"], ["Region", 2025, 2026]], ["A1:C1", "B2:C2"], ["Sales 2025", "Sales 2026"]),
        ([["Title"], ["Region", "Plan", "Actual"]], ["A1:C1"], ["Plan", "Actual"]),
        ([["Title", None, "Draft"], ["Region", "Plan", "Actual"]], ["A1:B1"], ["Plan", "Actual"]),
    ],
)
def test_a_header_of_two_rows_is_joined_but_not_to_a_title(read_merged, head, ranges, names):
    rows = [("Europe", 1, 2), ("Asia", 3, 4)]
    table = read_merged([*head, *rows], *ranges)
    assert (table.types, table.rows) == ({"Region": "text", **dict.fromkeys(names, "integer")}, rows)
    assert ("header of two rows" in table.notes) == (names[0] != "Plan")


def test_the_apostrophe_of_our_own_csv_download_is_kept_and_noted(read):
    table = read(column(*["text"] * 300, to_csv("+49 30 1"), "more"))
    assert table.rows[-2] == ("k", "'+49 30 1") and """such as "'+49 30 1" is kept""" in table.notes
    assert read(column("'s-Hertogenbosch", "Oslo")).notes == ""


def bomb():
    with zipfile.ZipFile(file := io.BytesIO(saved(openpyxl.Workbook())), "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", b" " * 20_000_000)
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.csv", "\n\n", "holds no table"),
        ("a.csv", 'a,b\n1,2\n3,"x\n4,y\n', "line 3 has a quote"),
        ("a.csv", bomb, "does not hold text"),
        ("a.csv", "x," * 1_000, "more than 900 columns"),
        ("a.csv", "a,b\n1,2\n3," + "x" * 300_000, "rows is longer than the limit"),
        ("a.csv", ("a,b\n" + "é,1\n" * 300).encode() + b"\xe9,2\n", "Not all of it is utf-8"),
        ("a.json", '[{"a": 1},]', "not valid JSON"),
        ("a.json", '{"a": [{"b": 1e99999999999999999999}]}', "not valid JSON"),
        ("a.json", f"[{'9' * 5_000}]", "2,000 digits"),
        ("a.json", "[{}]", "holds no table"),
        ("a.json", '[{"a":' + "[" * 5_000 + "]" * 5_000 + "}]", "nested more than 100"),
        ("a.jsonl", "{}\n" + "[" * 5_000 + "]" * 5_000, "nested more than 100"),
        ("a.json", json.dumps({"a": [1] * 200_000}), "rows is longer than the limit"),
        ("a.json", json.dumps([{"a": [1] * 200_000}]), "rows is longer than the limit"),
        ("a.jsonl", '{"a": 1}\n{"a": 2}\n{"a"\n', "Line 3 is not valid JSON"),
        ("a.xlsx", CLEAN, "is damaged"),
        ("a.xls", CLEAN, "is damaged"),
        ("a.xlsx", bomb, "unpacks to more than 200 times"),
        ("a.pdf", CLEAN, "not a CSV"),
    ],
    ids=lambda value: str(value)[:20] if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_is_told_why(read, monkeypatch, name, content, words):
    monkeypatch.setattr(source, "LONGEST_ROW", 100_000)
    with pytest.raises(DataError, match=f"{name} .*{words}"):
        read(content() if callable(content) else content, name)


def test_a_folder_for_files_and_the_data_folder_above_it_are_private():
    folder = make_private(data_folder() / "uploads" / "one")
    assert [each.stat().st_mode & 0o777 for each in (data_folder(), folder)] == [0o700, 0o700]


@pytest.mark.parametrize("place", range(5))
def test_a_stray_comma_in_a_list_of_one_column_loses_no_row(read, place):
    names = ["Alfreds", "Bergs", "Bolido", "Ernst"]
    names.insert(place, "Split Rail, Inc")
    assert read("\n".join(["company", *names]).encode()).rows == [(name,) for name in names]


def test_files_joined_end_to_end_read_as_one(read):
    table = read(b"day,sum\n2026-01-02,1.5\nday,sum\n2026-02-03,2.5\n")
    assert table.rows == [("2026-01-02", 1.5), ("2026-02-03", 2.5)] and "1 repeat of the header" in str(table.notes)


def test_a_row_of_units_is_left_out_and_full_width_digits_are_numbers(read):
    wide = "".join(chr(0xFEE0 + ord(character)) for character in "1234.5")
    table = read(CLEAN.replace("day\n", "day\n-,,€,[UTC]\n").replace("1234.5", wide))
    assert (table.types, table.rows) == (TYPES, ROWS) and "units of the columns" in table.notes


@pytest.mark.parametrize("first", ["Ann,kg", ",NA", ",unknown", "Bob,"])
def test_a_first_row_that_is_not_only_units_stays(read, first):
    assert len(read(f"name,weight\n{first}\nCy,70\nDi,60\n").rows) == 3


def test_a_line_too_deep_for_the_parser_itself_is_told_why(read):
    with pytest.raises(DataError, match=r"a\.jsonl .*nested too deeply"):
        read("{}\n" + "[" * 1_000_000, "a.jsonl")
