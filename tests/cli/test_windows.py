import io
import subprocess
import sys

import pytest

from core.cli.main import main
from core.pipeline import jobs


def test_redirected_streams_in_a_legacy_code_page_carry_any_text(workspace, monkeypatch):
    for name, content in (("stdin", "SELECT '写真 ≥ é' AS a".encode()), ("stdout", b"")):
        monkeypatch.setattr(sys, name, io.TextIOWrapper(io.BytesIO(content), "cp1252"))
    monkeypatch.setenv("FAUXLENS_WORKSPACE", str(workspace.root))
    monkeypatch.setattr(sys, "argv", ["fauxlens", "sql", "-"])
    with pytest.raises(SystemExit, match="0"):
        main()
    sys.stdout.flush()
    assert "写真 ≥ é" in sys.stdout.buffer.getvalue().decode()


def test_a_job_on_windows_gets_its_own_hidden_console(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    monkeypatch.setattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0x200, raising=False)
    monkeypatch.setattr(subprocess, "CREATE_NO_WINDOW", 0x8000000, raising=False)
    assert jobs._detached() == {"creationflags": 0x8000200}
