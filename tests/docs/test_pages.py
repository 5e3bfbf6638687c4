"""The manual's links lead somewhere, and its commands exist as they are written."""

import re
from itertools import pairwise
from pathlib import Path

import pytest
import typer
from typer.main import get_command

from core.cli.main import app

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
FAUXLENS = get_command(app)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def targets(page_tokens):
    links = [token.attrs.get("href") or token.attrs.get("src") for token in page_tokens]
    return [link for link in links if link and "://" not in link]


def anchors(page_tokens):
    """As GitHub makes them from the headings."""
    headings = [text.content for start, text in pairwise(page_tokens) if start.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def parse(arguments, command=FAUXLENS):
    """Check the names of commands and options, and the number of values. A value may be a placeholder."""
    _, rest, _ = command.make_parser(typer.Context(command)).parse_args(arguments)
    if rest:
        assert rest[0] in getattr(command, "commands", ()), f"{command.name} does not take {rest}"
        parse(rest[1:], command.commands[rest[0]])


@each_page
def test_every_link_and_anchor_leads_somewhere(page, tokens):
    for link in targets(tokens(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / (path or page.name)
        assert target.exists(), link
        assert not anchor or anchor in anchors(tokens(target)), link


def test_the_readme_lists_every_page(tokens):
    listed = {ROOT / link for link in targets(tokens(PAGES[0]))}
    assert set(PAGES[1:]) - listed == set()


@each_page
def test_every_command_line_parses(page, tokens, command_lines):
    code = [token.content for token in tokens(page) if token.type in ("fence", "code_block", "code_inline")]
    for arguments in command_lines("\n".join(code)):
        parse(arguments)


@pytest.mark.parametrize(
    "line", ["audit shortcut", "evaluate --modle mine", "dedupe images", "evaluate --by"]
)
def test_a_wrong_command_line_does_not_parse(line, command_lines):
    (arguments,) = command_lines(f"0 3 * * * /opt/bin/fauxlens --workspace /srv {line} >> log 2>&1")
    with pytest.raises(Exception, match=r"does not take|No such option|requires an argument"):
        parse(arguments)
