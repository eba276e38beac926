"""What editing a large text costs. Usage: python bench/editing.py [--reference VENV] [--megabytes N]"""

import argparse
import asyncio
import json
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from datasette.app import Datasette

import datasette_agent_edit as library

EDITS = 200
ROUNDS = 5


def report(megabytes: int) -> str:
    return "".join(f"line {n:07d} of a long report on things\n" for n in range(25_000 * megabytes))


def megabytes_in(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.iterdir()) / 1e6


async def history(megabytes: int, folder: Path) -> dict[str, float]:
    datasette = Datasette(internal=str(folder / "history.db"))
    store = library.SqliteVersionedStore(datasette.get_internal_database())
    ref, toolset = (await store.create(report(megabytes))).ref, library.EditToolset(store)
    started, processor = time.perf_counter(), time.process_time()
    for n in range(0, 25_000 * megabytes, 25_000 * megabytes // EDITS):
        await toolset.str_replace(ref, f"line {n:07d} ", f"changed line {n:07d} ")
    figures = {
        "edit, ms": (time.perf_counter() - started) / EDITS * 1000,
        "edit, processor ms": (time.process_time() - processor) / EDITS * 1000,
        "on disk, MB": megabytes_in(folder),
    }
    assert (await store.read(ref)).content.count("changed") == EDITS
    if hasattr(store, "read_version"):
        opening = []
        for version in range(1, EDITS + 2):
            started = time.perf_counter()
            await store.read_version(ref, version)
            opening.append((time.perf_counter() - started) * 1000)
        figures["slowest version to open, ms"] = max(opening)
    return figures


def operations(megabytes: int) -> dict[str, float]:
    text = report(megabytes)
    ours, theirs = text.replace("000 of", "000 OF"), text.replace("500 of", "500 OF")
    reversed_text = "".join(reversed(text.splitlines(keepends=True)))
    cases = {
        "view the last lines, ms": lambda: library.view_lines(text, [25_000 * megabytes - 50, -1]),
        "report a near miss, ms": lambda: library.str_replace(text, "line 0020000 of a long  report", ""),
        "merge, 1 line in 1,000 changed on each side, ms": lambda: library.merge(text, ours, theirs),
        "merge, one side reversed, ms": lambda: library.merge(text, reversed_text, theirs),
    }
    figures = {}
    for name, case in cases.items():
        times = []
        for _ in range(ROUNDS):
            started = time.perf_counter()
            with suppress(library.EditError, library.MergeConflict):
                case()
            times.append((time.perf_counter() - started) * 1000)
        figures[name] = statistics.median(times)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reference", type=Path, help="an environment that has datasette-agent-edit")
    parser.add_argument("--megabytes", type=int, default=1)
    parser.add_argument("--one-round", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.one_round:
        with tempfile.TemporaryDirectory() as folder:
            print(json.dumps(asyncio.run(history(options.megabytes, Path(folder)))))
        return
    pythons = {"ours": sys.executable} | ({"reference": options.reference / "bin/python"} if options.reference else {})
    rounds = {name: [] for name in pythons}
    for _ in range(ROUNDS):
        for name, python in pythons.items():
            command = [python, __file__, "--one-round", f"--megabytes={options.megabytes}"]
            rounds[name].append(json.loads(subprocess.check_output(command)))
    print(f"{EDITS} edits of {options.megabytes} MB; the median of {ROUNDS} rounds")
    for name, results in rounds.items():
        for figure in results[0]:
            print(f"{name:10} {figure:50} {statistics.median(result[figure] for result in results):8.1f}")
    for figure, value in operations(options.megabytes).items():
        print(f"{'ours':10} {figure:50} {value:8.1f}")


if __name__ == "__main__":
    main()
