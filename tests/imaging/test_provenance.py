import io
import socket

import pytest
from PIL.PngImagePlugin import PngInfo

from core.imaging.edits import encode
from core.imaging.loader import decode
from core.imaging.provenance import read_provenance


def read(data):
    return read_provenance(data, decode(data))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("c2pa/adobe-20220124-A.jpg", (None, None, None)),
        ("c2pa/adobe-20220124-CA.jpg", ("valid", None, None)),
        ("c2pa/adobe-20220124-E-sig-CA.jpg", ("invalid", None, None)),
        ("c2pa/adobe-20220124-E-dat-CA.jpg", ("invalid", None, None)),
        ("generator-metadata/dog_rel.png", (None, "AUTOMATIC1111", "fake")),
        ("generator-metadata/hypernetwork_example_output.png", (None, "ComfyUI", "fake")),
        ("generator-metadata/mj-1.png", (None, "Midjourney", "fake")),
        ("generator-metadata-stubs/automatic1111_cropped.jpg", (None, "AUTOMATIC1111", "fake")),
        ("generator-metadata-stubs/fooocus1_cropped.png", (None, "Fooocus", "fake")),
        ("generator-metadata-stubs/invokeai_imeta1.png", (None, "InvokeAI", "fake")),
        ("generator-metadata-stubs/novelai1_cropped.png", (None, "NovelAI", "fake")),
    ],
)
def test_public_samples(shared, name, expected):
    found = read((shared / "formats" / name).read_bytes())
    assert (found.get("c2pa"), found.get("tool"), found.get("hint")) == expected


def test_credentials_that_assert_generation_hint_fake(shared):
    found = read((shared / "formats/generator-metadata/flux-1.jpg").read_bytes())
    assert (found["source_type"], found["hint"]) == ("trainedAlgorithmicMedia", "fake")


@pytest.mark.parametrize(
    ("kind", "hint"),
    [
        ("trainedAlgorithmicMedia", "fake"),
        ("digitalCapture", "real"),
        ("compositeWithTrainedAlgorithmicMedia", None),
    ],
)
def test_iptc_source_type(photo, kind, hint):
    found = read(
        encode(photo(0), "JPEG", xmp=f"http://cv.iptc.org/newscodes/digitalsourcetype/{kind}".encode())
    )
    assert (found["source_type"], found.get("hint")) == (kind, hint)


@pytest.mark.parametrize(
    ("field", "text", "tool"),
    [
        ("parameters", "a duck\nSteps: 15, Sampler: Euler, Seed: 1", "AUTOMATIC1111"),
        ("parameters", '{"prompt": "a duck", "version": "Fooocus v2"}', "Fooocus"),
        ("prompt", '{"3": {"class_type": "KSampler"}}', "ComfyUI"),
        ("invokeai_metadata", '{"positive_prompt": "a duck"}', "InvokeAI"),
        ("Comment", '{"steps": 50, "sampler": "k_euler", "uc": ""}', "NovelAI"),
        ("Description", "a duck Job ID: 00000000-0000-4000-8000-000000000000", "Midjourney"),
    ],
)
def test_a_generators_parameters_name_the_tool(photo, field, text, tool):
    (info := PngInfo()).add_text(field, text)
    assert read(encode(photo(0), "PNG", pnginfo=info)) == {"tool": tool, "parameters": text, "hint": "fake"}


def test_ordinary_text_is_no_evidence(photo):
    info, stream = PngInfo(), io.BytesIO()
    info.add_text("parameters", "f/2.8, ISO 100")
    photo(0).save(stream, "PNG", pnginfo=info)
    assert read(stream.getvalue()) == {}


def test_credentials_kept_elsewhere_are_not_fetched(photo):
    with socket.create_server(("127.0.0.1", 0)) as server:
        xmp = (
            '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
            '<rdf:Description rdf:about="" xmlns:dcterms="http://purl.org/dc/terms/" '
            f'dcterms:provenance="http://127.0.0.1:{server.getsockname()[1]}/m.c2pa"/></rdf:RDF></x:xmpmeta>'
        )
        assert read(encode(photo(0), "JPEG", xmp=xmp.encode())) == {"c2pa": "remote"}
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
