"""Each set, from a stand-in for its service to the labels and splits in the manifest."""

import csv
import hashlib
import io

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from core.curation.splits.assign import split
from core.datasets.downloads.catalogue import NTIRE, SETS
from core.datasets.downloads.download import download
from core.datasets.ingest import ingest
from core.errors import FauxlensError, UsageError
from core.workspace import Workspace


class Publisher:
    """Publishes each set in its documented layout, and notes what every picture truly is."""

    def __init__(self, world, picture, folder):
        self.world, self.picture, self.table, self.truth = world, picture, folder / "table.csv", {}

    def image(self, label, origin, side, kind="JPEG"):
        data = self.picture(kind)
        self.truth[hashlib.sha256(data).hexdigest()] = (label, origin, side)
        return data

    def cifake(self):
        origins = {"real": "cifar-10", "fake": "stable_diffusion_v_1_4"}
        members = {
            f"{side}/{label.upper()}/0 ({n}).jpg": self.image(label, origin, side)
            for side in ("test", "train")
            for label, origin in origins.items()
            for n in range(3)
        }
        self.world.kaggle("birdy654/cifake-real-and-ai-generated-synthetic-images", self.world.zip(members))

    def faces(self):
        members = {"train.csv": ",path,label\n0,train/real/0.jpg,1\n", "real_vs_fake/": b""}
        for folder, side in (("train", "train"), ("valid", "val"), ("test", "test")):
            for label, origin in (("real", "ffhq"), ("fake", "stylegan")):
                for n in range(2):
                    members[f"real_vs_fake/real-vs-fake/{folder}/{label}/{n}.jpg"] = self.image(
                        label, origin, side
                    )
        self.world.kaggle("xhlulu/140k-real-and-fake-faces", self.world.zip(members))

    def ai_vs_real(self):
        files = {"README.md": b"num_examples: 3"}
        for shard, (value, label) in enumerate([(0, "fake"), (1, "real"), (1, "real")]):
            images = [{"bytes": self.image(label, "ai-vs-real", None, "PNG"), "path": None} for _ in range(5)]
            pq.write_table(pa.table({"image": images, "binary_label": [value] * 5}), file := io.BytesIO(), 2)
            files[f"data/train-0000{shard}-of-00003.parquet"] = file.getvalue()
        self.world.hub("Parveshiiii/AI-vs-Real", files)

    def _genimage(self, folders):
        members = {}
        for folder, generator in folders.items():
            for mode, side in (("train", "train"), ("val", "test")):
                members[f"{folder}/{mode}/ai/1.PNG"] = self.image("fake", generator, side, "PNG")
                members[f"{folder}/{mode}/nature/n01.JPEG"] = self.image("real", "imagenet", side)
        return members

    def tiny_genimage(self):
        folders = {"imagenet_ai_0419_biggan": "BigGAN", "imagenet_midjourney": "Midjourney"}
        members = self._genimage(folders | {"imagenet_ai_0424_sdv5": "stable_diffusion_v_1_5"})
        self.world.kaggle("yangsangtai/tiny-genimage", self.world.zip(members))

    def genimage(self):
        names = ("Midjourney", "stable_diffusion_v_1_4", "wukong")
        members = self._genimage({f"GenImage/{name}": name for name in names})
        members["GenImage/ADM/train/ai/deeper/1.PNG"] = self.image("fake", "ADM", "train")
        self.world.genimage(members | {"GenImage/glide/train/ai/unchosen.png": self.picture()})
        self.table.write_text("\n".join(["path,label", *(f"{name},x" for name in members)]))

    def _ntire(self, folder, origin, side):
        labels = {f"{len(self.truth)}-{n}.jpg": n % 2 for n in range(6)}
        members = {folder + name: self.image(("real", "fake")[n], origin, side) for name, n in labels.items()}
        rows = [f"{row},{name},{label}" for row, (name, label) in enumerate(labels.items())]
        return members, "\n".join([",image_name,label", *rows]).encode()

    def ntire(self):
        files = {}
        for images, table in (("val_images", "val_labels.csv"), ("val_images_hard", "val_hard_labels.csv")):
            members, files[table] = self._ntire(f"{images}/", "ntire", "test_ntire")
            files[f"{images}.zip"] = self.world.zip(members)
        self.world.hub(f"{NTIRE}-val", files)

    def ntire_train(self):
        files = {}
        for shard, top in enumerate(("", "shard_1/")):
            members, table = self._ntire(f"{top}images/", "ntire-train", None)
            files[f"shard_{shard}.zip"] = self.world.zip(members | {f"{top}labels.csv": table})
        self.world.hub(f"{NTIRE}-train", files)

    def coco(self):
        members = {f"val2017/{n:012}.jpg": self.image("real", "coco", "test_coco") for n in range(6)}
        self.world.files["/zips/val2017.zip"] = self.world.zip({"val2017/": b""} | members)

    def raise_(self):
        rows = ["File,NEF,TIFF,Saturation,Saturation"]
        for n in range(6):
            self.world.files[f"/RAISE/TIFF/r{n}.TIF"] = self.image("real", "raise", "test_raise", "TIFF")
            rows.append(f"r{n},{self.world.url}/RAISE/NEF/r{n}.NEF,{self.world.url}/RAISE/TIFF/r{n}.TIF,0,")
        self.table.write_text("\n".join(rows))

    def publish(self, name):
        getattr(self, {"140k-faces": "faces", "raise": "raise_"}.get(name, name.replace("-", "_")))()
        return {"table": self.table} if SETS[name].table else {}


@pytest.fixture
def publisher(world, picture, tmp_path):
    return Publisher(world, picture, tmp_path)


every_set = pytest.mark.parametrize("name", [name for name, entry in SETS.items() if entry.images])


@every_set
def test_a_download_gives_ingest_the_true_label_origin_and_split(
    name, publisher, query, tmp_path, monkeypatch
):
    monkeypatch.setenv("FAUXLENS_WORKERS", "1")
    workspace = Workspace(tmp_path / "new")
    result = download(workspace, name, **publisher.publish(name))
    ingest(workspace)
    split(workspace)
    rows = query(
        workspace,
        "SELECT sha256, label, iif(label = 'fake', generator, source), declared_split, split "
        "FROM images JOIN contents ON contents.id = content_id",
    )
    assert {row[0]: row[1:4] for row in rows} == publisher.truth
    assert result.fetched == result.real + result.fake == len(rows)
    if held_out := SETS[name].options.split:
        assert {row[4] for row in rows} == {held_out}


@every_set
@pytest.mark.parametrize("trouble", ["dropped", "corrupt", "ranges ignored"])
def test_every_set_arrives_whole_through_trouble(name, trouble, publisher, world, workspace, saved):
    options = publisher.publish(name)
    hit = []

    def spoil(body):
        hit.append(middle := len(body) // 2)
        if trouble == "dropped":
            return body[:middle]
        return bytes(len(body)) if name == "raise" else body[:middle] + bytes(200) + body[middle + 200 :]

    world.ignore_ranges = trouble == "ranges ignored"
    if not world.ignore_ranges:
        world.fail(spoil, when=lambda body: len(body) > 2500)
    result = download(workspace, name, **options)
    assert hit or world.ignore_ranges
    assert {
        hashlib.sha256(data).hexdigest() for data in saved(result.path).values()
    } == publisher.truth.keys()


@every_set
def test_a_limit_is_balanced_and_raising_it_only_adds(name, publisher, workspace, saved):
    options = publisher.publish(name)
    few = download(workspace, name, limit=2, **options)
    before = saved(few.path)
    more = download(workspace, name, limit=4, **options)
    after = saved(more.path)
    labels = sorted(publisher.truth[hashlib.sha256(data).hexdigest()][0] for data in after.values())
    assert labels == (["real"] * 4 if "real-only" in SETS[name].role else ["fake", "fake", "real", "real"])
    assert (len(before), more.fetched) == (2, 2)
    assert before.items() <= after.items()


def test_a_limit_leaves_unneeded_shards_on_the_server(publisher, world, workspace):
    publisher.publish("ai-vs-real")
    download(workspace, "ai-vs-real", limit=4)
    whole = {request.path for request in world.requests if request.store and "range" not in request.headers}
    assert sorted(path.partition("train-")[2][:5] for path in whole) == ["00000", "00001"]


def test_a_label_table_that_arrives_altered_is_fetched_again(publisher, world, workspace, saved):
    publisher.publish("ntire")
    world.fail(lambda body: body.replace(b",1", b",0"), when=lambda body: b"image_name" in body)
    result = download(workspace, "ntire")
    assert (result.real, result.fake) == (6, 6)


def test_metadata_comes_as_the_original_csv_and_makes_no_workspace(world, tmp_path):
    table = b"path,generator,mode\n" + b"GenImage/ADM/train/ai/1.PNG,ADM,train\n" * 500
    world.dataverse({"genimage_metadata.csv": table, "GenImage.z000": b"PK"})
    world.fail(lambda body: body.replace(b"ADM", b"MDA"), when=lambda body: len(body) > 1)
    workspace = Workspace(tmp_path)
    assert download(workspace, "genimage-metadata").path.read_bytes() == table
    assert download(workspace, "genimage-metadata").fetched == 0
    assert not workspace.exists()


def test_the_publishers_own_raise_list_is_understood(shared, world, workspace, picture, tmp_path):
    with (shared / "raise-sample.csv").open(newline="") as file:
        header, *rows = csv.reader(file)
    for row in rows:
        row[1:3] = [f"{world.url}/{row[0]}.NEF", f"{world.url}/{row[0]}.TIF"]
        world.files[f"/{row[0]}.TIF"] = picture("TIFF")
    with (tmp_path / "list.csv").open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    assert download(workspace, "raise", table=tmp_path / "list.csv").real == 5


def test_dead_links_and_error_pages_are_reported_and_the_rest_is_kept(publisher, world, workspace, saved):
    options = publisher.publish("raise")
    del world.files["/RAISE/TIFF/r1.TIF"]
    world.files["/RAISE/TIFF/r2.TIF"] = b"<html>Maintenance</html>"
    result = download(workspace, "raise", **options)
    assert sorted(saved(result.path)) == [f"real/r{n}.TIF" for n in (0, 3, 4, 5)]
    assert "r1.TIF is not on the server" in result.problems[0]
    assert "r2.TIF is not a whole image" in result.problems[1]


def test_a_link_that_is_no_web_address_is_refused(workspace, tmp_path):
    (tmp_path / "list.csv").write_text(f"File,TIFF\nr0,{(tmp_path / 'r0.TIF').as_uri()}")
    with pytest.raises(UsageError, match="not a web address"):
        download(workspace, "raise", table=tmp_path / "list.csv")


def test_a_changed_layout_is_an_error_and_never_a_guess(world, workspace, picture):
    world.kaggle("xhlulu/140k-real-and-fake-faces", world.zip({"train/0/a.jpg": picture()}))
    with pytest.raises(FauxlensError, match="changed its layout"):
        download(workspace, "140k-faces")


@pytest.mark.parametrize(
    ("name", "variables", "header"),
    [
        ("cifake", {"KAGGLE_API_TOKEN": "s3cret"}, "Bearer s3cret"),
        ("cifake", {"KAGGLE_USERNAME": "first", "KAGGLE_KEY": "s3cret"}, "Basic Zmlyc3Q6czNjcmV0"),
        ("ntire", {"HF_TOKEN": "s3cret"}, "Bearer s3cret"),
    ],
)
def test_credentials_reach_the_service_and_nowhere_else(
    name, variables, header, publisher, world, cli, tmp_path
):
    publisher.publish(name)
    world.token = header
    with pytest.raises(FauxlensError, match=r"KAGGLE_API_TOKEN|hf auth login"):
        download(Workspace(tmp_path / "workspace"), name)
    with pytest.MonkeyPatch.context() as patch:
        for variable, value in variables.items():
            patch.setenv(variable, value)
        ran = cli("download", name)
    assert ran.returncode == 0, ran.stderr
    assert {request.headers.get("authorization") for request in world.requests if request.store} == {None}
    written = b"".join(path.read_bytes() for path in (tmp_path / "workspace").rglob("*") if path.is_file())
    for secret in ("s3cret", header.split()[1], "signature="):
        assert secret.encode() not in written + (ran.stdout + ran.stderr).encode()
