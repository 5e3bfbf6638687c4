import re
import subprocess
import sys
from pathlib import Path

import pytest
from typer.main import get_command

from core.cli.main import app

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MANUAL = "\n".join(page.read_text() for page in PAGES)


def commands(group, prefix=""):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{prefix}{name} ")
        else:
            yield prefix + name, command


COMMANDS = dict(commands(get_command(app)))


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_an_example_and_is_in_the_manual(name):
    assert re.search(rf"fauxlens (--workspace \S+ )?{name}\b", COMMANDS[name].help)
    assert re.search(rf"(`|fauxlens ){name}\b", MANUAL)


def test_starting_a_command_loads_no_heavy_library():
    code = "import sys, core.cli.main; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True, cwd=ROOT
    )
    assert not {"torch", "numpy", "pandas", "sqlalchemy", "streamlit"} & set(loaded.stdout.split())
