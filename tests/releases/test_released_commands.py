"""Every command and option of a release still exists. Each text file lists those of one release."""

from functools import reduce
from pathlib import Path

import pytest
from typer.main import get_command

from core.cli.main import app


@pytest.mark.parametrize(
    "release", sorted(Path(__file__).parent.glob("commands-*.txt")), ids=lambda p: p.stem
)
def test_released_commands_keep_their_options(release):
    root = get_command(app)
    for line in release.read_text().splitlines():
        _, *names = (word for word in line.split() if not word.startswith("-"))
        command = reduce(lambda group, name: group.commands[name], names, root)
        present = {option for param in command.params for option in (*param.opts, *param.secondary_opts)}
        assert {word for word in line.split() if word.startswith("-")} <= present, line
