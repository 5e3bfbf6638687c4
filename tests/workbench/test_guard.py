import os
import re
import subprocess
import sys
import time
from contextlib import suppress

import httpx
import psutil
import pytest
from playwright.sync_api import expect

from core.api.team import Team, team_for
from core.errors import FauxlensError
from workbench import guard


def get(url, **headers):
    return httpx.get(
        url, headers={name.replace("_", "-"): value for name, value in headers.items()}, trust_env=False
    )


def handshake(url, **headers):
    upgrade = {"connection": "upgrade", "upgrade": "websocket", "sec_websocket_version": "13"}
    return get(f"{url}/_stcore/stream", **upgrade, sec_websocket_key="A" * 22 + "==", **headers).status_code


@pytest.fixture
def picture(ingested, query):
    return f"pictures/own/thumbnail/{query(ingested, 'SELECT sha256 FROM contents')[0][0]}"


@pytest.mark.parametrize("way", ["fauxlens ui", "streamlit run"])
def test_either_way_it_is_private_whatever_the_folder_says(way, ingested, picture, page, request):
    (ingested.root / ".streamlit").mkdir()
    (ingested.root / ".streamlit/config.toml").write_text(
        'server.address = "127.0.0.2"\nbrowser.gatherUsageStats = true'
    )
    home = request.config.rootpath / "workbench/Home.py"
    arguments = {
        "fauxlens ui": ["core.cli.main", "ui", "--port=0", "--no-browser"],
        "streamlit run": ["streamlit", "run", home, "--server.port=0", "--server.headless=true"],
    }
    environment = os.environ | {"PYTHONUNBUFFERED": "1"}
    command = [sys.executable, "-m", *arguments[way]]
    with subprocess.Popen(
        command, cwd=ingested.root, env=environment, stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            url = next(found[0] for line in server.stdout if (found := re.search(r"http://\S+", line)))
            while server.poll() is None:
                with suppress(httpx.TransportError):
                    get(url)
                    break
                time.sleep(0.1)
            sockets = psutil.Process(server.pid).net_connections()
            assert [each.laddr.ip for each in sockets if each.status == "LISTEN"] == ["127.0.0.1"]
            for path in ("", picture):
                assert get(f"{url}/{path}").status_code == 200
                assert get(f"{url}/{path}", host="other.example").status_code == 403
            assert handshake(url, origin=url) == 101
            assert (
                handshake(url, host="other.example") == handshake(url, origin="http://other.example") == 403
            )

            outside = []
            page.route(
                lambda address: not address.startswith(url),
                lambda route: (outside.append(route.request.url), route.abort()),
            )
            page.goto(f"{url}/sql")
            expect(page.get_by_text("6 rows.")).to_be_visible()
            assert outside == []
        finally:
            server.kill()


def test_a_shared_workbench_serves_only_those_whom_the_proxy_names(
    ingested, picture, workbench_server, tmp_path
):
    ingested.save_settings("team", {"user_header": "X-User", "roots": [str(tmp_path)]})
    url = workbench_server(ingested)
    for path in ("", picture):
        assert (
            get(f"{url}/{path}").status_code
            == get(f"{url}/{path}", x_fauxlens_user="first").status_code
            == 403
        )
        assert (
            get(f"{url}/{path}", x_user="first", host="team.example", x_forwarded_for="192.0.2.7").status_code
            == 200
        )
    assert (handshake(url), handshake(url, x_user="first")) == (403, 101)


def test_only_the_proxy_can_name_the_reviewer(workspace, tmp_path, monkeypatch):
    def ask(client, *headers):
        scope = {
            "server": ("192.0.2.1", 80),
            "client": (client, 1),
            "headers": [(b"host", b"localhost"), *headers],
        }
        return guard.check(scope) or dict(scope["headers"]).get(b"x-fauxlens-user")

    claimed, named = (b"x-fauxlens-user", b"second"), (b"x-user", b"first")
    monkeypatch.setattr(guard, "team", lambda: None)
    assert ask("127.0.0.1", claimed) is None
    workspace.save_settings(
        "team", {"user_header": "X-User", "proxies": ["192.0.2.0/28"], "roots": [str(tmp_path)]}
    )
    monkeypatch.setattr(guard, "team", lambda: team_for(workspace, "0.0.0.0"))
    assert ask("192.0.2.9", claimed, named) == b"first"
    assert ask("192.0.2.99", named).status == ask("192.0.2.9", named, (b"x-user", b"second")).status == 403


def test_off_loopback_it_refuses_to_start_without_a_team(workspace, request):
    assert team_for(workspace, "127.0.0.1") is None
    with pytest.raises(FauxlensError, match=r"\[team\]"):
        team_for(workspace, "0.0.0.0")
    workspace.save_settings("team", {"user_header": "X-User"})
    home = request.config.rootpath / "workbench/Home.py"
    command = [sys.executable, "-m", "streamlit", "run", home, "--server.port=0", "--server.headless=true"]
    done = subprocess.run(command, cwd=workspace.root, capture_output=True, text=True, timeout=120)
    assert done.returncode and "needs a proxy" in done.stderr and "Traceback" not in done.stderr


def test_typed_paths_stay_inside_the_roots(tmp_path, monkeypatch):
    (root := tmp_path / "open").mkdir()
    (root / "link").symlink_to(tmp_path)
    monkeypatch.setattr(guard, "team", lambda: Team("X-User", roots=(root,)))
    assert guard.allowed_path(f' "{root}/new" ') == root / "new"
    for text in (f"{root}/..", f"{root}-not", f"{root}/link", "", f"{root}/\0"):
        with pytest.raises(FauxlensError):
            guard.allowed_path(text)
