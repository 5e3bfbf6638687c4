import json
import os
import subprocess
import sys
import time

import psutil
import pytest

from core.errors import BusyError
from core.pipeline import jobs
from core.workspace import Workspace

ENDLESS = ["sql", "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n"]


def ended(workspace):
    while (job := jobs.latest(workspace)).state == "running":
        time.sleep(0.05)
    return job


def process(job):
    return psutil.Process(json.loads((job.folder / "job.json").read_text())["pid"])


def test_a_job_outlives_its_starter_and_reports_progress(image_tree, tmp_path):
    workspace, folder = Workspace(tmp_path / "new"), image_tree(tmp_path / "it's $HOME", {"real": 3})
    (tmp_path / "typer.py").write_text("raise SystemExit('a file in the current folder was imported')")
    starter = "import sys; from core.pipeline.jobs import *; start(Workspace.current(), 'Add', sys.argv[1:])"
    environment = os.environ | {"FAUXLENS_WORKSPACE": str(workspace.root)}
    subprocess.run(
        [sys.executable, "-c", starter, "ingest", folder], env=environment, cwd=tmp_path, check=True
    )
    job = ended(workspace)
    assert (job.state, job.title) == ("done", "Add")
    assert job.step.startswith("Reading images") and "Found 3 files" in job.output


def test_a_failed_job_keeps_its_message(workspace, tmp_path):
    jobs.start(workspace, "Add", ["ingest", str(tmp_path / "nowhere")])
    job = ended(workspace)
    assert job.state == "failed" and "Error: There is no folder" in job.log


def test_cancel_ends_a_job_with_its_workers_and_only_one_runs_at_a_time(workspace):
    job = jobs.start(workspace, "Count", ENDLESS)
    with pytest.raises(BusyError, match="Count"):
        jobs.start(workspace, "Another", ENDLESS)
    while not (workers := process(job).children()):
        time.sleep(0.05)
    jobs.cancel(job)
    assert ended(workspace).state == "cancelled"
    assert not any(worker.is_running() and worker.status() != psutil.STATUS_ZOMBIE for worker in workers)


def test_a_killed_job_is_not_running_for_ever(workspace):
    process(jobs.start(workspace, "Count", ENDLESS)).kill()
    assert ended(workspace).state == "interrupted"
