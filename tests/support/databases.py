import re
import shutil
import sqlite3
from contextlib import closing
from importlib import resources


def make_database(path, script):
    if script == "chinook":
        shutil.copyfile(resources.files("datasette_agent") / "demo/chinook.db", path)
    elif not path.exists():
        with closing(sqlite3.connect(path)) as connection:
            connection.executescript(f"pragma synchronous = off; {script}")
    return str(path)


async def undo_of_last(chat):
    """The message that takes back the very last write, even if that was an undo."""
    return "/undo " + re.findall(r'"change_id": "(\w+)"', (await chat.get("/markdown")).text)[-1]
