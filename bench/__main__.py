"""Usage: uv run python -m bench [--reference VENV] [GROUP ...]

docs/benchmarks.md has the method and the current figures. Every model here is scripted.
"""

import argparse
import subprocess
import sys
from pathlib import Path

from . import catalog, files, interfaces, kills, runs, server, soak, workbench, workers, writes


def script(name, sizes, takes_reference=False):
    def run(reference):
        extra = ["--reference", str(reference)] if reference and takes_reference else []
        for size in sizes:
            subprocess.run([sys.executable, Path(__file__).with_name(name), size, *extra], check=True)

    return run


GROUPS = {
    "interfaces": interfaces.main,
    "server": server.main,
    "catalog": catalog.main,
    "writes": writes.main,
    "kills": kills.main,
    "runs": runs.main,
    "workbench": workbench.main,
    "files": files.main,
    "soak": soak.main,
    "workers": workers.main,
    "editing": script("editing.py", ["--megabytes=1", "--megabytes=10"], takes_reference=True),
    "crud": script("crud.py", ["--rows=100000", "--rows=1000000"]),
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("groups", nargs="*", metavar="GROUP", help=", ".join(GROUPS))
parser.add_argument("--reference", type=Path, help="a virtual environment with datasette-agent 0.4a0, to run beside")
options = parser.parse_args()
for group in options.groups or GROUPS:
    print(f"\n## {group}\n", flush=True)
    GROUPS[group](options.reference and options.reference.absolute())
