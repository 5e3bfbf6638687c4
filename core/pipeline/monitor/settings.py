"""The `[monitor]` section of `fauxlens.toml`."""

from dataclasses import dataclass, field
from typing import Annotated

from pydantic import Field, HttpUrl

_DEFAULT_WORKBENCH = HttpUrl("http://localhost:8501")


@dataclass(frozen=True)
class MonitorSettings:
    webhook: HttpUrl | None = field(default=None, repr=False)
    """A secret: whoever has it can post to the channel."""
    workbench_url: HttpUrl = _DEFAULT_WORKBENCH
    false_positive_budget: Annotated[float, Field(gt=0, lt=1)] | None = None
    overdue_hours: Annotated[float, Field(gt=0)] = 26
    """A nightly run, with time to spare for a change of the clocks."""
    backlog_growth: Annotated[int, Field(gt=0)] = 100
    """Flagged images in a week."""
