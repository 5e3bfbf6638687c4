"""Reading the manual's pages."""

import re
import shlex

import pytest
from markdown_it import MarkdownIt


@pytest.fixture(scope="session")
def tokens():
    """`tokens(page)` gives the blocks of a Markdown file, each followed by its inline parts."""

    def read(page):
        blocks = MarkdownIt("commonmark").enable("table").parse(page.read_text("utf-8"))
        return [token for block in blocks for token in (block, *(block.children or ()))]

    return read


@pytest.fixture(scope="session")
def command_lines():
    """`command_lines(code)` gives the arguments of each `fauxlens` command in shell or crontab code."""

    def find(code):
        lines = re.findall(r"(?m)(?:^ *|/bin/|&& |# or: )fauxlens (?!=)(.*)", code.replace("\\\n", " "))
        return [shlex.split(re.split(r" (?:[<>]+|\||&&) ", line)[0], comments=True) for line in lines]

    return find
