import json

import pytest

from core.cli.terminal import failures_as_json
from core.errors import FauxlensError


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [(["retrain"], 1, "No workspace"), (["retrain", "--misspelt"], 2, "--misspelt")],
)
def test_a_failing_command_prints_its_error_as_json(cli, arguments, status, words):
    done = cli(*arguments, "--json")
    result = json.loads(done.stdout)
    assert done.returncode == result["exit_status"] == status
    assert result["outcome"] == "failed" and words in result["error"] and words in done.stderr


def test_a_result_that_was_printed_is_the_only_one(capsys):
    with pytest.raises(FauxlensError), failures_as_json(["retrain", "--json"]):
        print('{"outcome": "failed"}')
        raise FauxlensError("No model was trained.")
    assert json.loads(capsys.readouterr().out) == {"outcome": "failed"}


def test_an_unexpected_error_is_a_result_too_but_only_with_the_option(capsys):
    for arguments in (["--json=1"], [], ["--", "--json"]):
        with pytest.raises(ValueError, match="odd"), failures_as_json(arguments):
            raise ValueError("odd")
    assert json.loads(capsys.readouterr().out) == {"outcome": "failed", "error": "odd", "exit_status": 1}
