"""A state machine that changes folders, tables and decisions, and checks the manifest after every step.

    python -m benchmarks.changing_folders --examples 60 --steps 50

It keeps its own record of what each file shows, so the checks do not rest on Fauxlens's hashes or groups.
The tests run it briefly.
"""

import argparse
import hashlib
import os
import shutil
import sqlite3
import tempfile
from collections import Counter, defaultdict
from contextlib import closing
from pathlib import Path

import numpy as np
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from PIL import Image

from core.curation.splits.assign import split
from core.datasets.ingest import ingest
from core.datasets.roots import RootOptions
from core.errors import FauxlensError
from core.maintenance.check import check
from core.manifest.decisions import decide, undo
from core.models import promotion
from core.models.training import train
from core.pipeline.run import retrain
from core.workspace import Workspace

SET_FOLDERS = ("set/real/camera", "set/fake/alpha", "given/train/real", "given/val/real", "given/test/real")
FOLDERS = (*SET_FOLDERS, "inbox")
NUMBER = st.integers(0, 999)
RANK = {"train": 0, "val": 1, "test": 2}
taken: Counter[str] = Counter()


class ChangingFolders(RuleBasedStateMachine):
    """A scene is what a file shows. A picture is one set of pixels of it: a lossy copy is another picture."""

    def __init__(self) -> None:
        super().__init__()
        self.folder = Path(tempfile.mkdtemp()).resolve()
        self.workspace = Workspace(self.folder / "workspace")
        self.scenes = self.names = 0
        self.scene: dict[str, int] = {}  # by the SHA-256 of a file
        self.picture: dict[str, str] = {}  # likewise
        self.highest: dict[int, int] = {}  # by scene: the most protected split that it has been in
        self.labelled: set[str] = set()
        self.picture_of_id: dict[int, str] = {}
        self.decisions: list[tuple[str, str, str]] = []  # action, picture and decision
        self.trained: dict[str, set[int]] = {}
        for name, count in zip(FOLDERS, (14, 14, 3, 2, 2, 4), strict=True):
            (self.folder / name).mkdir(parents=True)
            for _ in range(count):
                self.write_new(self.new_path(name))
        (self.folder / "set/real/camera").rename(self.folder / "disk")
        (self.folder / "set/real/camera").symlink_to(self.folder / "disk")
        ingest(self.workspace, [self.folder / "set", self.folder / "given"])
        ingest(self.workspace, [self.folder / "inbox"], RootOptions(rotating=True))
        split(self.workspace)
        train(self.workspace, "forensic")
        self.note_models()

    @initialize(number=NUMBER)
    def seed_scans(self, number: int) -> None:
        self.random = np.random.default_rng(number)

    def teardown(self) -> None:
        shutil.rmtree(self.folder)

    def rows(self, sql: str) -> list[tuple]:
        with closing(sqlite3.connect(self.workspace.manifest_path)) as manifest:
            return manifest.execute(sql).fetchall()

    def new_path(self, folder: str, suffix: str = "jpg") -> Path:
        self.names += 1
        return self.folder / folder / f"{self.names}.{suffix}"

    def file(self, number: int) -> Path:
        paths = [path for name in FOLDERS for path in sorted((self.folder / name).glob("[0-9]*"))]
        return paths[number % len(paths)]

    def note(self, path: Path, scene: int) -> None:
        self.scene[digest(path)] = scene
        self.picture[digest(path)] = hashlib.sha256(Image.open(path).convert("RGB").tobytes()).hexdigest()

    def write_new(self, path: Path) -> None:
        self.scenes += 1
        random = np.random.default_rng(self.scenes)
        Image.fromarray(random.integers(0, 256, (10, 10, 3), np.uint8)).resize((64, 64)).save(
            path, quality=92
        )
        self.note(path, self.scenes)

    def note_models(self) -> None:
        training = {
            self.scene[sha] for (sha,) in self.rows("SELECT sha256 FROM v_images WHERE split = 'train'")
        }
        for (model,) in self.rows("SELECT model FROM v_models"):
            self.trained.setdefault(model, training)

    @rule(folder=st.sampled_from(FOLDERS))
    def add(self, folder: str) -> None:
        if (self.folder / folder).is_dir():
            self.write_new(self.new_path(folder))
            taken["add"] += 1

    @rule(number=NUMBER, folder=st.sampled_from(FOLDERS), keep=st.booleans())
    def move(self, number: int, folder: str, keep: bool) -> None:
        if (self.folder / folder).is_dir():
            source = self.file(number)
            (shutil.copy if keep else shutil.move)(source, self.new_path(folder, source.suffix[1:]))
            taken["copy" if keep else "move"] += 1

    @rule(number=NUMBER)
    def tag(self, number: int) -> None:
        path = self.file(number)
        scene, data = self.scene[digest(path)], path.read_bytes()
        path.write_bytes(
            data[:2] + b"\xff\xfe\x00\x05tag" + data[2:] if path.suffix == ".jpg" else data + b"tag"
        )
        self.note(path, scene)
        taken["tag"] += 1

    @rule(
        number=NUMBER,
        folder=st.sampled_from(FOLDERS),
        suffix=st.sampled_from(["png", "jpg"]),
        keep=st.booleans(),
    )
    def save_again(self, number: int, folder: str, suffix: str, keep: bool) -> None:
        if (self.folder / folder).is_dir():
            source, target = self.file(number), self.new_path(folder, suffix)
            Image.open(source).save(target, quality=85)
            self.note(target, self.scene[digest(source)])
            if not keep:
                source.unlink()
            taken[f"save as {suffix}"] += 1

    @rule(number=NUMBER)
    def overwrite(self, number: int) -> None:
        self.write_new(self.file(number))
        taken["overwrite"] += 1

    @rule(number=NUMBER)
    def delete(self, number: int) -> None:
        self.file(number).unlink()
        taken["delete"] += 1

    @rule(name=st.sampled_from(["disk", "given/test", "set/fake/alpha"]))
    def hide_or_show(self, name: str) -> None:
        """Hiding `disk` leaves a dead link."""
        there, away = self.folder / name, self.folder / ("." + name.replace("/", "-"))
        there.rename(away) if there.exists() else away.rename(there)
        taken["hide or show"] += 1

    @rule(rows=st.lists(st.tuples(NUMBER, st.sampled_from(["real", "fake"]), st.integers(0, 2)), max_size=4))
    def write_table(self, rows: list[tuple[int, str, int]]) -> None:
        if files := sorted((self.folder / "inbox").glob("[0-9]*")):
            cells = {files[number % len(files)].name: f"{label},{pair or ''}" for number, label, pair in rows}
            lines = ["path,label,pair", *(f"{name},{rest}" for name, rest in cells.items())]
            (self.folder / "inbox/labels.csv").write_text("\n".join(lines))
            taken["table"] += 1

    @rule(
        number=NUMBER,
        decision=st.sampled_from(["real", "fake", "exclude"]),
        picked=st.sampled_from([None, "score", "random"]),
    )
    def review(self, number: int, decision: str, picked: str | None) -> None:
        usable = self.rows(
            "SELECT image_id, picture_id, sha256 FROM v_images WHERE status = 'ok' ORDER BY 1 DESC"
        )
        image, picture, sha256 = usable[number % len(usable)]
        action = decide(self.workspace, {image: picture}, decision, "first", "filter", picked=picked)
        self.decisions.append((action, self.picture[sha256], decision))
        taken["decide"] += 1

    @precondition(lambda self: self.decisions)
    @rule()
    def undo_last(self) -> None:
        undo(self.workspace, self.decisions.pop()[0], "first")
        taken["undo"] += 1

    def scan(self, whole: bool, promote: bool) -> None:
        """Either `retrain`, or `ingest` and `split`."""
        before = self.rows("SELECT * FROM v_images")
        try:
            if not whole:
                ingest(self.workspace)
                split(self.workspace)
            elif (challenger := retrain(self.workspace).challenger) and promote:
                promotion.promote(self.workspace, challenger)
        except FauxlensError as error:
            assert "nothing was changed" in str(error) and self.rows("SELECT * FROM v_images") == before
            taken["refused scan"] += 1
            return
        assert (self.folder / "disk").exists() or not any(
            "/camera/" in row[1] and row[2] == "ok" for row in before
        )
        self.note_models()
        faults = {part.name: part.examples for part in check(self.workspace).parts if part.faults}
        assert not faults, faults
        taken["retrain" if whole else "ingest and split"] += 1

    def no_scene_spans_splits_or_moves_towards_training(self) -> None:
        splits = defaultdict(set)
        for sha256, name, pair in self.rows(
            "SELECT sha256, split, pair FROM v_images WHERE split IS NOT NULL"
        ):
            scene = self.scene[sha256]
            splits["scene", scene].add(name)
            if pair:
                splits["pair", pair].add(name)
            assert RANK[name] >= self.highest.get(scene, 0), f"scene {scene} moved to {name}"
            self.highest[scene] = RANK[name]
        assert not {key: names for key, names in splits.items() if len(names) > 1}

    @invariant()
    def after_each_step(self) -> None:
        """Hypothesis switches rules off at random, so scans are drawn here: every example needs them."""
        if (draw := self.random.random()) < 0.4:
            self.scan(whole=draw < 0.15, promote=draw < 0.08)
        self.no_scene_spans_splits_or_moves_towards_training()
        self.decisions_and_labels_stay_on_their_pictures()
        self.no_model_is_measured_on_what_it_trained_on()

    def decisions_and_labels_stay_on_their_pictures(self) -> None:
        standing = {picture: decision for _, picture, decision in self.decisions}
        for image, sha256, label, state in self.rows(
            "SELECT image_id, sha256, label, label_state FROM v_images WHERE sha256 IS NOT NULL"
        ):
            picture = self.picture[sha256]
            assert self.picture_of_id.setdefault(image, picture) == picture, (
                f"image {image} shows another picture"
            )
            assert {"decided": label, "exclude": "exclude"}.get(state) == standing.get(picture)
            assert state != "unlabelled" or picture not in self.labelled, f"image {image} lost its label"
            if state == "declared":
                self.labelled.add(picture)
        shown = self.rows(
            "SELECT i.sha256, decision FROM v_reviews JOIN v_images i USING (image_id)"
            " WHERE decision != 'undo' AND NOT undone ORDER BY decision_id"
        )
        assert [(self.picture[sha256], said) for sha256, said in shown] == [row[1:] for row in self.decisions]

    def no_model_is_measured_on_what_it_trained_on(self) -> None:
        measured = "SELECT model, sha256 FROM v_predictions JOIN v_images USING (image_id) WHERE measured"
        assert not [
            (model, sha) for model, sha in self.rows(measured) if self.scene[sha] in self.trained[model]
        ]


def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def run(examples: int, steps: int, number: int = 0) -> Counter[str]:
    """Raise on the first fault. Returns how often each kind of step was taken."""
    taken.clear()
    limits = settings(
        max_examples=examples,
        stateful_step_count=steps,
        deadline=None,
        database=None,
        derandomize=False,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(seed(number)(ChangingFolders), settings=limits)
    return taken


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--examples", type=int, default=60)
    parser.add_argument("--steps", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    os.environ.setdefault("FAUXLENS_WORKERS", "1")
    counts = run(options.examples, options.steps, options.seed)
    print(
        f"No fault in {counts.total():,} steps:", ", ".join(f"{n} {name}" for name, n in counts.most_common())
    )
