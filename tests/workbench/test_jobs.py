import time
from types import SimpleNamespace

from streamlit.testing.v1 import AppTest

from core.pipeline.jobs import Job
from core.progress import listening, stage, track


def panel():
    from workbench.widgets.jobs import job_panel

    job_panel()


def test_a_bar_says_how_long_is_left_at_the_speed_so_far(monkeypatch, tmp_path):
    (tmp_path / "log").touch()
    page = AppTest.from_function(panel, default_timeout=60)

    def bar(second, done):
        job = Job(tmp_path, "Add", [], time.time(), "running", "Reading", done, 1000)
        monkeypatch.setattr("core.pipeline.jobs.latest", lambda _: job)
        monkeypatch.setattr(
            "workbench.widgets.jobs.time", SimpleNamespace(time=time.time, monotonic=lambda: second)
        )
        return page.run().get("progress")[0].proto.text.replace("\\", "")

    assert bar(0, 100) == "Reading: 100 of 1,000"
    assert bar(20, 200) == "Reading: 200 of 1,000, about 3 minutes left"  # 800 more at 5 a second
    assert bar(170, 950) == "Reading: 950 of 1,000, less than a minute left"


def test_progress_carries_the_number_of_its_step():
    heard = []
    with listening(lambda *report: heard.append(report)):
        stage(2, 6, "Splitting")
        list(track("a", "Reading", 1))
    assert (heard[0], heard[-1]) == (("Step 2 of 6 · Splitting", 0, None), ("Step 2 of 6 · Reading", 1, 1))
