import io
import socket
from datetime import datetime

import c2pa
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from core.imaging.edits import encode
from core.imaging.loader import decode
from core.imaging.provenance import GENERATED, PARTLY_GENERATED, _offline_context, read_provenance

IPTC = "http://cv.iptc.org/newscodes/digitalsourcetype/"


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


@pytest.mark.parametrize("format", ["JPEG", "WEBP"])
@pytest.mark.parametrize(
    "text",
    ['{"prompt": "a duck", "version": "Fooocus v2"}', "a duck\nSteps: 30, Seed: 1, Version: Fooocus v2"],
)
def test_fooocus_parameters_in_exif(photo, format, text):
    exif = Image.Exif()
    exif.update({0x9286: text, 0x0131: "Fooocus v2", 0x927C: "fooocus"})
    assert read(encode(photo(0), format, exif=exif)) == {
        "tool": "Fooocus",
        "parameters": text,
        "hint": "fake",
    }


def test_a_generated_file_in_an_xmp_history_is_no_hint(photo):
    xmp = f"<xmpMM:Pantry><rdf:li>{IPTC}trainedAlgorithmicMedia</rdf:li></xmpMM:Pantry>"
    assert read(encode(photo(0), "JPEG", xmp=xmp.encode())) == {}


@pytest.fixture(scope="module")
def signer():
    """Signs with a certificate chain that is made here, and asks no time-stamp service."""
    root_key, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    root, leaf = (x509.Name.from_rfc4514_string(f"CN={name},O=Test") for name in ("root", "leaf"))
    usage = x509.KeyUsage(True, *[False] * 8)
    certificate = (
        x509.CertificateBuilder(root, leaf, key.public_key(), 1, datetime(2020, 1, 1), datetime(2120, 1, 1))
        .add_extension(x509.BasicConstraints(False, None), True)
        .add_extension(usage, True)
        .add_extension(x509.ExtendedKeyUsage([x509.ExtendedKeyUsageOID.EMAIL_PROTECTION]), False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(root_key.public_key()), False)
        .sign(root_key, hashes.SHA256())
    )
    return c2pa.Signer.from_callback(
        lambda data: key.sign(data, ec.ECDSA(hashes.SHA256())),
        c2pa.C2paSigningAlg.ES256,
        certificate.public_bytes(serialization.Encoding.PEM).decode(),
    )


@pytest.mark.parametrize(
    ("own", "relationship", "expected"),
    [
        ({"c2pa.created": "digitalCapture"}, "componentOf", (PARTLY_GENERATED, None)),
        ({"c2pa.created": "digitalCapture"}, "inputTo", (PARTLY_GENERATED, None)),
        ({"c2pa.created": "digitalCapture", "c2pa.edited": GENERATED}, None, (PARTLY_GENERATED, None)),
        ({"c2pa.created": "digitalCapture"}, None, ("digitalCapture", "real")),
        ({}, "parentOf", (GENERATED, "fake")),  # a generated picture that was opened and saved again
    ],
)
def test_only_a_wholly_generated_picture_gets_the_hint_fake(photo, signer, own, relationship, expected):
    def signed(kinds, ingredient=None):
        actions = [{"action": action, "digitalSourceType": IPTC + kind} for action, kind in kinds.items()]
        manifest = {"assertions": [{"label": "c2pa.actions", "data": {"actions": actions}}] * bool(actions)}
        with c2pa.Builder(manifest, context=_offline_context()) as builder:
            if not actions:
                builder.set_intent(c2pa.C2paBuilderIntent.EDIT)
            if ingredient:
                builder.add_ingredient({"relationship": relationship}, "image/jpeg", io.BytesIO(ingredient))
            builder.sign(signer, "image/jpeg", io.BytesIO(encode(photo(0), "JPEG")), output := io.BytesIO())
        return output.getvalue()

    found = read(signed(own, relationship and signed({"c2pa.created": GENERATED})))
    assert (found["source_type"], found.get("hint")) == expected
