"""Connected components that respect what people have said must stay apart."""

from collections import defaultdict
from collections.abc import Hashable, Iterable


class Components:
    """Nodes joined by edges, as a disjoint-set forest.

    `apart` holds (rule, node, part): nodes in different parts of a rule never join, even through a third.
    An edge that would join them is passed over, so give the strongest edges first.
    """

    def __init__(self, edges: Iterable[tuple[int, int]], apart: Iterable[tuple[Hashable, int, int]]) -> None:
        self._parents: dict[int, int] = {}
        self._parts: defaultdict[int, dict[Hashable, int]] = defaultdict(dict)
        for rule, node, part in apart:
            self._parts[node][rule] = part
        for first, second in edges:
            self.join(first, second)

    def root(self, node: int) -> int:
        """One node of this node's component, the same for all of them."""
        while (parent := self._parents.get(node, node)) != node:
            self._parents[node] = self._parents[parent]
            node = self._parents[node]
        return node

    def join(self, first: int, second: int) -> None:
        self._parents.setdefault(first, first)
        self._parents.setdefault(second, second)
        kept, merged = sorted((self.root(first), self.root(second)))
        ours, theirs = self._parts.get(kept, {}), self._parts.get(merged, {})
        if kept != merged and all(ours.get(rule, part) == part for rule, part in theirs.items()):
            self._parents[merged] = kept
            if theirs:
                self._parts[kept].update(theirs)

    def roots(self) -> dict[int, int]:
        """The root of each node that has an edge."""
        return {node: self.root(node) for node in self._parents}
