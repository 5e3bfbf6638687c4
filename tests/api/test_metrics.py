from fastapi.testclient import TestClient
from prometheus_client.parser import text_string_to_metric_families

from core.api.service import create_app
from core.imaging.edits import encode

TOKEN = "a token for this test"


def test_metrics_need_the_token_and_count_what_was_scored(trained, photo):
    signed = {"Authorization": f"Bearer {TOKEN}"}
    files = [("file", ("a.jpg", encode(photo(1, 48), "JPEG"))), ("file", ("b.jpg", b"no image"))]
    with TestClient(create_app(trained, token=TOKEN), base_url="http://localhost") as client:
        assert client.get("/metrics").status_code == client.post("/predict", files=files).status_code == 401
        answer = client.post("/predict", files=files, headers=signed).json()[0]
        families = text_string_to_metric_families(client.get("/metrics", headers=signed).text)
    found = {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}
    assert (
        found["fauxlens_request_seconds_count", "200"] == found["fauxlens_request_seconds_count", "401"] == 1
    )
    assert found["fauxlens_images_total", "forensic-1", answer["predicted"]] == 1
    assert found["fauxlens_images_total", "forensic-1", "unreadable"] == 1
    assert found["fauxlens_probability_sum", "forensic-1"] == answer["probability"]
    assert found["fauxlens_alert", "failed_run"] == 0
