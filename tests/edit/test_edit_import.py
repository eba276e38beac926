import os
import subprocess
import sys

import pytest

import datasette_agent_edit
from datasette_agent import edit

CHECK = """
import sys
from datasette.plugins import pm
from datasette_agent.edit import EditToolset
assert pm.get_plugin("early").EditToolset is EditToolset
assert not {"boto3", "filelock", "rapidfuzz"} & sys.modules.keys()
"""


def test_both_names_give_the_same_objects():
    assert [getattr(datasette_agent_edit, name) for name in datasette_agent_edit.__all__] == [
        getattr(edit, name) for name in edit.__all__
    ]


@pytest.mark.parametrize(
    "first", ["from datasette_agent_edit import *", "import datasette_agent.edit", "import datasette.app"]
)
def test_a_plugin_can_import_it_while_plugins_load(tmp_path, first):
    (tmp_path / "early.py").write_text("from datasette_agent_edit import EditToolset")
    (package := tmp_path / "early-1.dist-info").mkdir()
    (package / "METADATA").write_text("Metadata-Version: 2.1\nName: early\nVersion: 1\n")
    (package / "entry_points.txt").write_text("[datasette]\nearly = early\n")
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    result = subprocess.run([sys.executable, "-c", first + CHECK], env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
