import re
from pathlib import Path

import pytest
import typer.main

from core.cli.main import app
from workbench.widgets.commands import BUTTONS, PAGES, Control, without_commands

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("message", "text", "controls"),
    [
        ("Run `fauxlens split` now", "Use **Assign splits** now", [Control("Assign splits", ("split",))]),
        (
            "or run `fauxlens models promote auto-2`",
            "or use the **Models** page",
            [Control("Models", page="models", params={"model": "auto-2"})],
        ),
        ("a `fold` column, **x**", r"a `fold` column\, \*\*x\*\*", []),
        ("Done\nOpen it with `fauxlens ui`.", "Done\n", []),
    ],
)
def test_a_command_becomes_a_control_and_other_text_stays_text(message, text, controls):
    assert without_commands(message) == (text, controls)


def test_a_command_in_a_file_name_gives_no_button():
    _, controls = without_commands("Cannot read `fauxlens ingest --retire /photos`.jpg")
    assert not any(control.args for control in controls)


def test_every_control_has_its_command_or_page():
    for words in BUTTONS:
        command = typer.main.get_command(app)
        for word in words.split():
            command = command.commands[word]
    assert all((ROOT / f"workbench/app_pages/{page}.py").exists() for page, _ in PAGES)


def test_every_command_that_a_finding_or_an_audit_names_has_a_control():
    source = "".join(file.read_text("utf-8") for file in (ROOT / "core/reporting").glob("*.py"))
    commands = re.findall("`fauxlens [^`]+`", source)
    assert commands
    assert [command for command in commands if not without_commands(command)[1]] == []
