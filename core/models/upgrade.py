"""Bringing the card of a model stored by an earlier release to today's form. The folder stays as it is."""

from typing import Any

from core.features.weights import PINNED


def upgraded(record: Any) -> Any:
    """A card's JSON, or a part of it, with each probe's nested backbones turned into a list.

    The first release nested a second backbone under `partner`, and recorded no checksums.
    """
    if isinstance(record, list):
        return [upgraded(part) for part in record]
    if not isinstance(record, dict):
        return record
    if "backbone" in record and "partner" in record:
        return {"backbones": _backbones(record)}
    return {key: upgraded(part) for key, part in record.items()}


def _backbones(nested: Any) -> list[dict[str, Any]]:
    if not isinstance(nested, dict):
        return []
    fields = dict(nested)
    name, rest = fields.pop("backbone", None), fields.pop("partner", None)
    weights = PINNED.get(str(name))
    return [{"name": name, **fields, "weights": weights and weights.model_dump()}, *_backbones(rest)]
