import pytest


@pytest.fixture(autouse=True)
def _one_worker(monkeypatch):
    monkeypatch.setenv("FAUXLENS_WORKERS", "1")
