"""A file of 100 MB over HTTP: upload, preview, apply, undo and redo, with the server's peak memory."""

import itertools
import json
import random
import sys
import time
import zipfile
from datetime import date, timedelta

import xlsxwriter

from datasette_agent.testing import Turn

from .rig import Site

SIZE = 100_000_000
HEADER = ["id", "reference", "zip", "city", "amount", "quantity", "day", "note"]
CITIES = ["São Paulo", "Köln", "New York", "Besançon", "Oslo"]
NAMESPACE = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'


def rows(note_bytes=12):
    chance = random.Random(1)
    for number in itertools.count(1):
        day = date(2020, 1, 1) + timedelta(chance.randrange(2_000))
        codes = f"INV-{chance.getrandbits(40):x}", f"{chance.randrange(10**5):05}", chance.choice(CITIES)
        figures = chance.randrange(10**7) / 100, chance.randrange(500)
        yield [number, *codes, *figures, f"{day:%d/%m/%Y}", f"order {chance.randbytes(note_bytes).hex()}"]


def write_lines(path, start, lines, end=""):
    with path.open("w", encoding="utf-8") as file:
        file.write(start)
        while file.tell() < SIZE:
            file.writelines(itertools.islice(lines, 1_000))
        file.write(end)


def write_csv(path):
    write_lines(path, ",".join(HEADER) + "\n", (",".join(map(str, row)) + "\n" for row in rows()))


def write_json(path):
    write_lines(path, "[", (json.dumps(dict(zip(HEADER, row, strict=True))) + "," for row in rows()), '{"id": 0}]')


def write_xlsx(path, count=SIZE // 100):
    """As Excel does, with every text in the shared table. A library would take minutes, so it makes only the frame."""
    texts = {}
    with xlsxwriter.Workbook(path) as book:
        book.add_worksheet().write("A1", "text")
    with zipfile.ZipFile(path) as frame:
        parts = {name: frame.read(name) for name in frame.namelist() if "sheet1" not in name and "Strings" not in name}

    def cell(value):
        if isinstance(value, str):
            return f'<c t="s"><v>{texts.setdefault(value, len(texts))}</v></c>'
        return f"<c><v>{value}</v></c>"

    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, data in parts.items():
            archive.writestr(name, data)
        with archive.open("xl/worksheets/sheet1.xml", "w") as sheet:
            sheet.write(f"<worksheet {NAMESPACE}><sheetData>".encode())
            for row in itertools.chain([HEADER], itertools.islice(rows(36), count)):
                sheet.write(f"<row>{''.join(map(cell, row))}</row>".encode())
            sheet.write(b"</sheetData></worksheet>")
        shared = "".join(f"<si><t>{text}</t></si>" for text in texts)
        archive.writestr("xl/sharedStrings.xml", f"<sst {NAMESPACE}>{shared}</sst>")


def measure(site, path):
    chat, figures = site.chat(), []

    def timed(action, *arguments):
        started, worked = time.perf_counter(), site.processor_ms()
        result = action(*arguments)
        seconds, worked = time.perf_counter() - started, (site.processor_ms() - worked) / 1000
        figures.append(f"{seconds:.1f} s ({worked:.1f}), {site.memory_mb('VmHWM'):.0f} MB")
        return result

    staged = timed(site.upload, chat, path)
    turn = Turn.parse(timed(site.request, f"{chat}/import", staged))
    [result] = timed(site.approve, chat, turn).results
    assert result["ok"], result
    [table] = result["tables"]
    for count in (0, 1):  # the undo, and the undo of that
        [result] = timed(site.approve, chat, timed(site.send, chat, f"/undo {result['change_id']}")).results
        assert len(site.sql("select name from sqlite_master where name = 'orders'")) == count
    assert site.sql("select count(*) from orders") == [(table["rows"],)]
    return [f"{path.suffix}, {path.stat().st_size / 10**6:.0f} MB, {table['rows']:,} rows", *figures]


def main(reference, kinds=("csv", "json", "xlsx")):
    steps = "Upload and read | Preview | Apply | Preview of undo | Undo | Preview of redo | Redo"
    print(f"| Time (processor), peak memory so far | {steps} |\n|---|{'--:|' * 7}")
    for kind in kinds:
        with Site() as site:
            {"csv": write_csv, "json": write_json, "xlsx": write_xlsx}[kind](path := site.folder / f"orders.{kind}")
            print(f"| {' | '.join(measure(site, path))} |", flush=True)


if __name__ == "__main__":
    main(None, sys.argv[1:] or ("csv", "json", "xlsx"))
