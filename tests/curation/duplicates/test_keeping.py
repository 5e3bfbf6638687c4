import pytest
from PIL import Image

from core.curation.duplicates import keeping, listing
from core.curation.duplicates.dedupe import dedupe
from core.curation.duplicates.separations import separate, separations
from core.curation.duplicates.spread import spread
from core.curation.splits.assign import split
from core.datasets.ingest import ingest
from core.imaging import edits
from core.manifest.decisions import decide

IN_USE = "SELECT rel_path, split FROM images WHERE rel_path LIKE '%copy%' AND split IS NOT NULL"


@pytest.fixture
def leak(workspace, photo, image_tree, tmp_path):
    folder = image_tree(tmp_path / "images", {"train/real": 3, "test/real": 3})
    photo(50).save(folder / "train/real/copy.png")
    photo(50).save(folder / "test/real/copy.jpg", quality=90)
    ingest(workspace, [folder])
    dedupe(workspace)
    return listing.by_harm(workspace, "all", 0, 1)[0].id


def exclude(workspace, copies):
    decide(workspace, {copy.image_id: copy.picture_id for copy in copies}, "exclude", "first", "clusters")


@pytest.mark.parametrize("already_split", [True, False])
@pytest.mark.parametrize("chosen", [0, 1])
def test_keeping_either_copy_of_a_leak_leaves_the_test_copy_in_use(
    workspace, leak, query, already_split, chosen
):
    if already_split:
        split(workspace)
    copies = keeping.copies(workspace, leak)
    kept = keeping.copy_to_keep(copies, copies[chosen])
    exclude(workspace, set(copies) - {kept})
    split(workspace)
    assert query(workspace, IN_USE) == [("test/real/copy.jpg", "test")]


def test_restoring_takes_back_only_the_clusters_own_exclusions(workspace, leak, query):
    everything = dict(query(workspace, "SELECT id, picture_id FROM images"))
    decide(workspace, everything, "exclude", "first", "browse")
    assert listing.by_harm(workspace, "all", 0, 1)[0].handled
    keeping.restore(workspace, [copy.picture_id for copy in keeping.copies(workspace, leak)], "second")
    assert not listing.by_harm(workspace, "all", 0, 1)[0].handled
    labelled = query(workspace, "SELECT rel_path FROM images WHERE label = 'real' ORDER BY 1")
    assert labelled == [("test/real/copy.jpg",), ("train/real/copy.png",)]


def test_a_jpeg_and_its_png_are_one_member(workspace, photo, tmp_path):
    (folder := tmp_path / "images").mkdir()
    photo(1).save(folder / "a.jpg", quality=90)
    Image.open(folder / "a.jpg").save(folder / "a.png")
    photo(1).save(folder / "b.jpg", quality=70)
    ingest(workspace, [folder])
    assert dedupe(workspace).identical_copies == 0
    (cluster,) = listing.by_harm(workspace, "all", 0, 10)
    members = listing.members(workspace, cluster.id, 0, 10)
    assert sorted((m.files, m.formats.count(",") + 1) for m in members) == [(1, 1), (2, 2)]
    separate(workspace, [member.picture_id for member in members], [], "first", "apart")
    assert [(made.pictures, len(made.sha256s)) for made in separations(workspace, 0, 10)] == [(2, 2)]


@pytest.mark.parametrize(("step", "is_chain"), [(0, False), (12, True)])
def test_a_chain_shows_how_far_apart_its_ends_are(workspace, photo, tmp_path, query, step, is_chain):
    (folder := tmp_path / "images").mkdir()
    for n in range(8):
        frame = photo(1, (300, 200)).crop((n * step, 0, n * step + 200 - n * step // 2, 200 - n * step))
        edits.jpeg(frame, 90 - n).save(folder / f"{n}.png")
    ingest(workspace, [folder])
    assert dedupe(workspace).largest == 8
    reach = spread(workspace, listing.by_harm(workspace, "all", 0, 1)[0].id)
    assert reach.is_chain == is_chain
    assert [(reach.weakest_link,)] == query(workspace, "SELECT min(evidence ->> 'similarity') FROM edges")
