"""The tutorial, followed from the page itself, on a smaller demo."""

import shlex
from pathlib import Path

from typer.testing import CliRunner

import fauxlens
from core.cli.main import app
from core.pipeline.demo import build, photographs
from core.workspace import Workspace

TUTORIAL = Path(__file__).parents[2] / "docs" / "tutorial.md"


def correct_labels():
    """What the reader does on the Review page."""
    workspace = fauxlens.open()
    workspace.decide(workspace.images(label_state="conflict"), "real")
    workspace.decide(workspace.images(provenance="fake"), "fake")


def test_the_tutorials_commands_do_what_it_says(tokens, query, tmp_path, monkeypatch):
    monkeypatch.setattr(photographs, "MOST_OF_ONE", 12)
    monkeypatch.setattr(build, "ROBUSTNESS_IMAGES", 2)
    # Only the demo moves to this test's folder, so the converted weights in the cache are shared.
    monkeypatch.setattr(Workspace, "demo", lambda: Workspace(tmp_path / "fauxlens" / "demo"))
    monkeypatch.setenv("FAUXLENS_WORKERS", "1")
    monkeypatch.chdir(tmp_path)
    printed = {}
    for line in "".join(token.content for token in tokens(TUTORIAL) if token.type == "fence").splitlines():
        match shlex.split(line):
            case ["cd", folder]:
                monkeypatch.chdir(folder.replace("~/.cache", str(tmp_path)))
            case ["fauxlens", "ui"]:
                pass  # it runs until it is stopped, and the workbench has its own tests
            case [program, *arguments]:
                ran = CliRunner().invoke(app, arguments, catch_exceptions=False)
                assert (program, ran.exit_code) == ("fauxlens", 0), ran.output
                printed[arguments[arguments[0] == "audit"]] = ran.output
                if arguments[:2] == ["audit", "labels"]:
                    correct_labels()

    assert printed["sql"].count("copy-of-") == 6
    assert "The label can be predicted without seeing the picture" in printed["shortcuts"]
    assert "provenance says otherwise" in printed["labels"]
    assert "Kept. auto-2 does not replace auto-1: too few to tell" in printed["retrain"]
    assert "test_toy-smooth" in printed["evaluate"] and "before review" in printed["evaluate"].lower()
    assert printed["score"].count(".jpg") == 30
    assert query(Workspace.demo(), "SELECT model FROM v_models WHERE is_champion") == [("auto-2",)]
    assert "auto-2" in Path("report.html").read_text("utf-8")
