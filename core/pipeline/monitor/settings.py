"""The `[monitor]` section of `fauxlens.toml`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated
from urllib.parse import urlencode

from pydantic import Field, HttpUrl

_DEFAULT_WORKBENCH = HttpUrl("http://localhost:8501")


@dataclass(frozen=True)
class MonitorSettings:
    webhook: HttpUrl | None = field(default=None, repr=False)
    """A secret: whoever has it can post to the channel."""
    workbench_url: HttpUrl = _DEFAULT_WORKBENCH
    overdue_hours: Annotated[float, Field(gt=0)] = 26
    """A nightly run, with time to spare for a change of the clocks."""
    backlog_growth: Annotated[int, Field(gt=0)] = 100
    """Flagged images in a week."""

    def link(self, page: str, params: Mapping[str, str]) -> str:
        return f"{str(self.workbench_url).rstrip('/')}/{page}?{urlencode(params)}".rstrip("?")
