"""Comparing the proposed pairs that can still change a cluster, and storing the edges."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from typing import Any

from sqlalchemy import select
from sqlalchemy.dialects.sqlite import insert

from core.curation.duplicates.clusters import picture_components
from core.curation.duplicates.confirmation import Candidate, Pair, PairResult, confirm
from core.curation.duplicates.poses import Guess, Pose
from core.manifest.database import reading, writing
from core.manifest.pictures import first_files
from core.manifest.tables.curation import Edge
from core.manifest.tables.images import Image, Thumbnail
from core.parallel import parallel_map
from core.progress import say
from core.workspace import Workspace

# Two pictures of one cluster are compared only while one has fewer edges than this. The second edge
# holds most clusters together when a person takes a member out.
ENOUGH_EDGES = 2
EDGES_A_COMMIT = 500
PAIRS_A_TASK = 50


class Linker:
    """Knows the clusters as they grow, so that a crowd of copies costs a few comparisons for each."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        with reading(workspace) as connection:
            self.components = picture_components(connection)
            self._edges = {(a, b) for a, b in connection.execute(select(Edge.first_id, Edge.second_id))}
        self._degrees = Counter(picture for edge in self._edges for picture in edge)
        self.set_aside: set[int] = set()
        """The pictures whose file went or changed after it was added."""

    def link(self, method: str, guesses: Iterable[list[Guess]]) -> None:
        """Store an edge for each guess that proves right."""
        pairs = (pair for chunk in guesses for pair in self._pairs(chunk))
        rows = []
        for result in parallel_map(confirm, pairs, chunk=PAIRS_A_TASK):
            for picture in result.unreadable.keys() - self.set_aside:
                say(f"Set aside {result.unreadable[picture]}. Its stored thumbnail is compared instead.")
                self.set_aside.add(picture)
            edge = min(result.whole, result.part), max(result.whole, result.part)
            if result.alignment and edge not in self._edges:
                self._edges.add(edge)
                self._degrees.update(edge)
                self.components.join(*edge)
                rows.append({"first_id": edge[0], "second_id": edge[1], "evidence": _evidence(result)})
            if len(rows) == EDGES_A_COMMIT:
                self._store(method, rows)
                rows = []
        self._store(method, rows)

    def _store(self, method: str, rows: list[dict[str, Any]]) -> None:
        if rows:
            with writing(self._workspace) as connection:
                connection.execute(insert(Edge).values(method=method), rows)

    def _is_open(self, whole: int, part: int) -> bool:
        if (min(whole, part), max(whole, part)) in self._edges:
            return False
        joined = self.components.root(whole) == self.components.root(part)
        return not joined or min(self._degrees[whole], self._degrees[part]) < ENOUGH_EDGES

    def _pairs(self, guesses: list[Guess]) -> Iterator[Pair]:
        """The guesses by pair, with their files. Each is checked again just before it is compared."""
        poses: defaultdict[tuple[int, int], list[Pose]] = defaultdict(list)
        for whole, part, pose in guesses:
            if self._is_open(whole, part):
                poses[whole, part].append(pose)
        candidates = self._candidates({picture for pair in poses for picture in pair})
        for (whole, part), guessed in poses.items():
            if self._is_open(whole, part):
                yield candidates[whole], candidates[part], guessed

    def _candidates(self, ids: set[int]) -> dict[int, Candidate]:
        thumbnails = select(Thumbnail.picture_id, Thumbnail.pixels).where(Thumbnail.picture_id.in_(ids))
        with reading(self._workspace) as connection:
            rows = connection.execute(first_files().where(Image.picture_id.in_(ids)))
            files = {row.picture_id: (row.path, row.sha256) for row in rows}
            return {
                picture: Candidate(picture, pixels, *files.get(picture, ()))
                for picture, pixels in connection.execute(thumbnails)
            }


def _evidence(result: PairResult) -> dict[str, Any]:
    assert result.alignment
    return {
        "similarity": round(result.alignment.similarity, 3),
        "relation": result.alignment.pose.describe() + ", by thumbnail" * result.on_thumbnails,
        "whole": "first" if result.whole < result.part else "second",
        **asdict(result.alignment.pose),
    }
