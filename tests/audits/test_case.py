import base64
import io
import re
import shutil
from pathlib import Path

import pytest
from PIL import ExifTags, Image

from core.audits.case import gather_case
from core.errors import UsageError
from core.manifest.decisions import undo
from core.models import promotion, registry
from core.models.prediction import predict
from core.reporting.case_file import case_html, write_case_file
from core.reporting.evidence import origin
from tests.review.made_up import images, say, tag


def test_the_case_keeps_the_model_and_threshold_that_first_scored_the_image(trained, tmp_path, cli):
    image = images(trained, split="test", label="real", model="forensic-1")[0]
    threshold = registry.card(trained, "forensic-1").threshold
    later = registry.with_threshold(trained, None, "fixed:0.987")
    promotion.promote(trained, later)
    predict(trained)
    undo(trained, say(trained, image, "fake", "ann"), "ann")
    say(trained, image, "real", "bo", note="<script>alert(1)</script>")
    tag(image.path, copy := tmp_path / "appeal.jpg")

    first, second = gather_case(trained, copy).scores
    assert (first.model, first.threshold, first.stored) == ("forensic-1", threshold, True)
    assert first.verdict.probability == image.probability and first.champion[1]
    assert (second.model, second.threshold, second.champion[1]) == (later, 0.987, None)
    assert gather_case(trained, image.image_id, later).scores[0].model == later

    assert cli("explain", copy, "--output", tmp_path / "case.html").returncode == 0
    html = (tmp_path / "case.html").read_text("utf-8")
    assert f"forensic-1 flags scores of {threshold:.1%} or more" in html and "98.7%" in html
    assert re.search("ann.*undone.*bo.*&lt;script.*in force", html, re.DOTALL)
    assert all(words in html for words in ("JPEG 50", "cannot prove", "wrongly flagged"))
    assert {source[:15] for source in re.findall('(?:src|href)="([^"]*)', html)} == {"data:image/jpeg"}
    assert "<script" not in html and str(tmp_path) not in html


def test_a_new_file_is_scored_now_and_its_position_is_left_out(trained, photo, tmp_path):
    exif = Image.Exif()
    exif.update({ExifTags.Base.Make: "Apple", ExifTags.Base.Model: "iPhone 15"})
    exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSLatitudeRef] = "N"
    photo(999, 48).save(tmp_path / "phone.jpg", exif=exif)
    html = case_html(trained, gather_case(trained, tmp_path / "phone.jpg")).decode()
    assert "computed for this case file" in html and "taken with the camera Apple iPhone 15" in html
    assert not Image.open(io.BytesIO(base64.b64decode(re.search('base64,([^"]*)', html)[1]))).getexif()


def test_a_file_that_has_gone_keeps_its_scores(trained, monkeypatch):
    image = images(trained, split="train")[0]
    monkeypatch.setattr("core.imaging.containers.read_bytes", lambda path: b"other bytes")
    html = case_html(trained, gather_case(trained, image.image_id)).decode()
    assert "The file has gone" in html and "forensic-1 flags scores" in html and "was trained with" in html


def test_no_other_file_is_overwritten_and_bad_input_is_named(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    original = Path(shutil.copy(images(trained)[0].path, "a.jpg"))
    Path("case-a.html").write_text("mine")
    for image, output, message in (
        (original, original, "does not end in .html"),
        (original, None, "so it is kept"),
        (Path("case-a.html"), Path("b.html"), "cannot be explained: not a JPEG"),
        (Path("missing.jpg"), None, "neither a file nor an image"),
    ):
        with pytest.raises(UsageError, match=message):
            write_case_file(trained, image, None, output)
    assert Path("case-a.html").read_text() == "mine"


@pytest.mark.parametrize(
    ("problems", "words"),
    [
        (["signingCredential.expired", "signingCredential.untrusted"], "does not mean that the image was"),
        (["assertion.dataHash.mismatch", "signingCredential.expired"], "changed after it was signed"),
        (["claimSignature.mismatch", "signingCredential.untrusted"], "failed a check"),
        (["signingCredential.ocsp.revoked", "signingCredential.expired"], "failed a check"),
    ],
)
def test_an_expired_certificate_is_told_apart_from_a_changed_file(problems, words):
    assert words in origin({"c2pa": "invalid", "c2pa_problems": problems}, None)[0]
