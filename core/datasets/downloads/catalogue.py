"""The public sets: where each lives, its layout, what its labels mean, its size, terms and role."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import httpx

from core.datasets.downloads import hub, services
from core.datasets.downloads.sources import Archive, Links, Place, Shard, Source
from core.datasets.downloads.transfer import DownloadSession, Remote
from core.datasets.roots import RootOptions
from core.datasets.scan import IMAGE_SUFFIXES
from core.errors import FauxlensError, UsageError

T = TypeVar("T")
Layout = Callable[[str], Place | None]

GENIMAGE = "doi:10.7910/DVN/AKDIHF"
NTIRE = "deepfakesMSU/NTIRE-RobustAIGenDetection"
RAISE_BYTES = 37 * 10**6  # 4288 x 2848 RGB; the list gives only the sizes of the raw files
_SPLITS = {"train": "train", "valid": "val", "test": "test"}
# GenImage's copies spell a generator's folder in several ways; all get the name in its metadata.
_GENERATORS = {"sdv4": "stable_diffusion_v_1_4", "sdv5": "stable_diffusion_v_1_5"} | {
    name.lower(): name for name in ("Midjourney", "BigGAN", "VQDM", "ADM", "glide", "wukong")
}


@dataclass(frozen=True)
class Request:
    """What an entry needs to list its images."""

    session: DownloadSession
    cache: Path
    rows: Sequence[str]
    """The values of the column that the entry asks of the user's table."""
    problems: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class PublicSet:
    title: str
    role: str
    size: str
    terms: str
    contents: Callable[[Request], Sequence[Source] | Remote]
    """Its images, or the one file that it is."""
    options: RootOptions = field(default_factory=RootOptions)
    table: str = ""
    """The table that the user must bring, in words."""
    column: str = ""
    images: bool = True


def _is_image(name: str) -> bool:
    last = name.rpartition("/")[2]
    return last.rpartition(".")[2].lower() in IMAGE_SUFFIXES and not last.startswith(".")


def _one(found: Sequence[T], what: str) -> T:
    if len(found) != 1:
        raise FauxlensError(f"Expected one {what} but found {len(found)}: the publisher has changed the set.")
    return found[0]


def _split_and_label(source: str, generator: str) -> Layout:
    """`.../<split>/<real|fake>/<file>`. Any table beside them is ignored: in 140k Faces its 1 means real."""

    def layout(name: str) -> Place | None:
        found = re.search(r"(?:^|/)(train|valid|test)/(real|fake)/", name.lower())
        if not found or not _is_image(name):
            return None
        return Place(found[2], source if found[2] == "real" else generator, _SPLITS[found[1]])

    return layout


def _genimage_layout(name: str) -> Place | None:
    """`<generator>/<train|val>/<ai|nature>/...`. GenImage's val is its test set."""
    found = re.search(r"([^/]+)/(train|val)/(ai|nature)/", name)
    if not found or not _is_image(name):
        return None
    split = "train" if found[2] == "train" else "test"
    if found[3] == "nature":
        return Place("real", "imagenet", split)
    return Place("fake", _GENERATORS.get(found[1].lower().rpartition("_")[2], found[1]), split)


def _kaggle(dataset: str, layout: Layout) -> Callable[[Request], list[Source]]:
    return lambda request: [Archive([services.kaggle(request.session, dataset)], request.cache).offer(layout)]


def _coco(request: Request) -> list[Source]:
    archive = Archive([services.coco(request.session, "val2017.zip")], request.cache)
    return [archive.offer(lambda name: Place("real") if _is_image(name) else None)]


def _ai_vs_real(request: Request) -> list[Source]:
    files = hub.dataset_files(request.session, "Parveshiiii/AI-vs-Real")
    shards = [files[name] for name in sorted(files) if name.endswith(".parquet")]
    places = {1: Place("real"), 0: Place("fake")}
    return [Shard(remote, "binary_label", places, number) for number, remote in enumerate(shards)]


def _ntire_layout(table: Path, subset: str = "") -> Layout:
    from core.datasets.tables import read_table  # imports pandas, which listing the sets does not need

    places = {"0": Place("real", subset), "1": Place("fake", subset)}
    rows = read_table(table, {"image_name": (), "label": ()}).records()
    if odd := next((row for row in rows if row.cells["label"] not in places), None):
        raise FauxlensError(f"NTIRE has a label with no known meaning: {odd.cells['label']!r}.")
    by_name = {row.cells["image_name"]: places[row.cells["label"]] for row in rows}
    return lambda name: by_name.get(name.rpartition("/")[2])


def _ntire(request: Request) -> list[Source]:
    files = hub.dataset_files(request.session, f"{NTIRE}-val")
    sources: list[Source] = []
    for subset, *names in (
        ("standard", "val_images.zip", "val_labels.csv"),
        ("hard", "val_images_hard.zip", "val_hard_labels.csv"),
    ):
        images, labels = (_one([files[name]] if name in files else [], name) for name in names)
        sources.append(Archive([images], request.cache).offer(_ntire_layout(labels.whole(), subset)))
    return sources


def _ntire_train(request: Request) -> list[Source]:
    files = hub.dataset_files(request.session, f"{NTIRE}-train")
    archives = [Archive([files[name]], request.cache) for name in sorted(files) if name.endswith(".zip")]
    table = request.session.scratch / "labels.csv"
    for archive in archives:
        tables = [name for name in archive.names() if name.rpartition("/")[2] == table.name]
        table.write_bytes(archive.member(_one(tables, f"labels.csv in {archive.address}")))
        archive.offer(_ntire_layout(table))
    return list(archives)


def _genimage_metadata(request: Request) -> Remote:
    files = services.dataverse(request.session, GENIMAGE)
    return _one([files[name] for name in files if name.endswith("metadata.csv")], "metadata table")


def _genimage(request: Request) -> list[Source]:
    files = services.dataverse(request.session, GENIMAGE)
    parts = {
        int(found[1]): files[name] for name in files if (found := re.fullmatch(r"GenImage\.z(\d+)", name))
    }
    if not parts or sorted(parts) != list(range(len(parts))):
        raise FauxlensError(f"{GENIMAGE} does not list every part of GenImage's archive; try again later.")
    wanted = set(request.rows)
    archive = Archive([parts[number] for number in sorted(parts)], request.cache, GENIMAGE)
    archive.offer(lambda name: _genimage_layout(name) if name in wanted else None)
    if absent := wanted - {item.address.partition("#")[2] for item in archive.items}:
        request.problems.extend(f"{name} is not an image in GenImage's archive." for name in sorted(absent))
        archive.forget_directory()
    return [archive]


def _raise(request: Request) -> list[Source]:
    links = []
    for link in dict.fromkeys(request.rows):
        try:
            if not re.match(r"https?://[^/]", link):
                raise httpx.InvalidURL(link)
            links.append(Remote(request.session, link))
        except httpx.InvalidURL:
            raise UsageError(f"The table's TIFF column has {link!r}, which is not a web address.") from None
    return [Links(links, Place("real"), RAISE_BYTES)]


SETS = {
    "cifake": PublicSet(
        "CIFAKE (Bird and Lotfi): CIFAR-10 against Stable Diffusion 1.4, at 32 px",
        "training pool",
        "120,000 images, 0.1 GB",
        "MIT",
        _kaggle(
            "birdy654/cifake-real-and-ai-generated-synthetic-images",
            _split_and_label("cifar-10", "stable_diffusion_v_1_4"),
        ),
    ),
    "140k-faces": PublicSet(
        "140k Real and Fake Faces: FFHQ against StyleGAN, at 256 px",
        "training pool",
        "140,000 images, 4 GB",
        "non-commercial (FFHQ is CC BY-NC-SA 4.0)",
        _kaggle("xhlulu/140k-real-and-fake-faces", _split_and_label("ffhq", "stylegan")),
    ),
    "ai-vs-real": PublicSet(
        "AI-vs-Real: photographs against mixed generators",
        "training pool",
        "14,000 images, about a quarter fake",
        "see its Hugging Face page",
        _ai_vs_real,
        RootOptions(generator="ai-vs-real", source="ai-vs-real"),
    ),
    "tiny-genimage": PublicSet(
        "Tiny-GenImage: a sample of GenImage, with seven generators",
        "training pool",
        "35,000 images, 8 GB",
        "CC BY-NC-SA 4.0",
        _kaggle("yangsangtai/tiny-genimage", _genimage_layout),
    ),
    "genimage-metadata": PublicSet(
        "GenImage's metadata (Grommelt et al.): the size and JPEG quality of every image",
        "input to `match`",
        "one table of 2,681,150 rows",
        "CC BY-NC-SA 4.0",
        _genimage_metadata,
        images=False,
    ),
    "genimage": PublicSet(
        "GenImage (Zhu et al.): ImageNet against eight generators",
        "training pool",
        "your selection of 654 GB",
        "CC BY-NC-SA 4.0",
        _genimage,
        table="the selection that `fauxlens match --metadata` wrote",
        column="path",
    ),
    "ntire": PublicSet(
        "NTIRE 2026 validation set: recent generators, half of the images degraded",
        "wild test",
        "12,500 images, 4 GB",
        "no licence stated",
        _ntire,
        RootOptions(generator="ntire", source="ntire", split="test_ntire"),
    ),
    "ntire-train": PublicSet(
        "NTIRE 2026 training set: many generators, unnamed",
        "training pool",
        "278,000 images, 114 GB",
        "no licence stated",
        _ntire_train,
        RootOptions(generator="ntire-train", source="ntire-train"),
    ),
    "coco": PublicSet(
        "COCO val2017 (Lin et al.): everyday photographs",
        "real-only test",
        "5,000 images, 0.8 GB",
        "each image has its own Flickr licence",
        _coco,
        RootOptions(source="coco", split="test_coco"),
    ),
    "raise": PublicSet(
        "RAISE (Dang-Nguyen et al.): camera originals that were never compressed",
        "real-only test",
        "up to 50 MB an image",
        "non-commercial research",
        _raise,
        RootOptions(source="raise", split="test_raise"),
        table="the CSV that the form on RAISE's site gives you",
        column="TIFF",
    ),
}


def public_set(name: str) -> PublicSet:
    if name not in SETS:
        raise UsageError(f"There is no data set {name!r}. Choose one of: {', '.join(SETS)}.")
    return SETS[name]
