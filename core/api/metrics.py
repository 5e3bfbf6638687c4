"""Prometheus metrics of the scoring service, and of the monitor's last result."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.exposition import CONTENT_TYPE_LATEST
from prometheus_client.registry import Collector
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from core.api.scorer import Answer
from core.manifest.alerts import health_result
from core.workspace import Workspace

_TENTHS = [tenth / 10 for tenth in range(1, 11)]


class ServiceMetrics:
    """No label holds anything that a client chose, so the number of series stays small."""

    def __init__(self, workspace: Workspace) -> None:
        self._registry = own = CollectorRegistry()
        self.requests = Histogram("fauxlens_request_seconds", "Calls of /predict.", ["status"], registry=own)
        self._images = Counter("fauxlens_images", "Uploaded images.", ["model", "result"], registry=own)
        self._unsure = Counter("fauxlens_unsure_images", "Unsure scores.", ["model"], registry=own)
        self._scores = Histogram("fauxlens_probability", "Scores.", ["model"], buckets=_TENTHS, registry=own)
        own.register(_MonitorCollector(workspace))

    def count(self, answers: Iterable[Answer]) -> None:
        for answer in answers:
            self._images.labels(answer.model, answer.predicted or "unreadable").inc()
            if answer.probability is not None:
                self._unsure.labels(answer.model).inc(answer.unsure)
                self._scores.labels(answer.model).observe(answer.probability)

    def response(self) -> Response:
        """Prometheus metrics."""
        return Response(generate_latest(self._registry), media_type=CONTENT_TYPE_LATEST)


@dataclass(frozen=True)
class TimedRequests:
    """ASGI middleware that records the status and duration of each call of `/predict`."""

    app: ASGIApp
    metrics: ServiceMetrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start, status = time.perf_counter(), 500

        async def noted(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self.app(scope, receive, noted)
        finally:
            if scope.get("path") == "/predict":
                self.metrics.requests.labels(status).observe(time.perf_counter() - start)


class _MonitorCollector(Collector):
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def collect(self) -> Iterator[GaugeMetricFamily]:
        if self._workspace.exists() and (stored := health_result(self._workspace).read()):
            alerts = GaugeMetricFamily("fauxlens_alert", "1 while an alert is open.", labels=["kind"])
            for check in stored.value.checks:
                alerts.add_metric([check.kind], check.alert)
            yield alerts
            checked = datetime.fromisoformat(stored.value.checked_at).timestamp()
            yield GaugeMetricFamily("fauxlens_monitor_timestamp_seconds", "The last check.", checked)
