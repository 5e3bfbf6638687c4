import hashlib

import numpy as np
import pytest
import torch
from PIL import Image

from core.errors import FauxlensError
from core.features import backbones, cache, presets
from core.features.embeddings import cached_embeddings, embeddings
from core.features.extraction import extract
from core.features.extractor import Backbone, Editing, Extractor
from core.features.samples import Sample
from core.features.weights import PINNED

DINO = "vit_small_patch14_dinov2.lvd142m"


def extractor_of(name=DINO, **view):
    return Extractor(backbones=[Backbone(name=name, weights=PINNED[name], **view)])


SMALL = extractor_of(layers=("blocks.2",), size=56)


def saved(image, path, **options):
    image.save(path, **options)
    return Sample(str(path), min(image.size), hashlib.sha256(path.read_bytes()).hexdigest(), key=path.name)


def test_the_fast_path_gives_timms_float32_features(photo, tmp_path):
    image, [small] = photo(0, 56), SMALL.backbones
    pixels = (torch.tensor(np.array(image)) / 255 - torch.tensor(small.mean)) / torch.tensor(small.std)
    with torch.no_grad():
        network = backbones.create(DINO, small.weights, img_size=56).eval()
        expected = network(pixels.permute(2, 0, 1)[None])[0].numpy()
    [found] = extract(extractor_of(size=56), [saved(image, tmp_path / "a.png")], None, None)
    assert np.linalg.norm(found - expected) < 0.08 * np.linalg.norm(expected)


def test_a_second_backbones_class_tokens_follow_and_equal_timms(photo, tmp_path):
    clip, image = presets.CLIP_BASE, photo(0, 176)
    pixels = (torch.tensor(np.array(image)) / 255 - torch.tensor(clip.mean)) / torch.tensor(clip.std)
    with torch.no_grad():
        network = backbones.create(clip.name, clip.weights, img_size=176).eval()
        blocks = network.get_intermediate_layers(
            pixels.permute(2, 0, 1)[None], [9, 10], return_prefix_tokens=True
        )
    expected = np.hstack([torch.layer_norm(token[0, 0], (768,)) for _, token in blocks])
    samples = [saved(image, tmp_path / "a.png")]
    [alone] = extract(SMALL, samples, None, tmp_path)
    [both] = extract(Extractor(backbones=[*SMALL.backbones, clip]), samples, None, tmp_path)
    assert np.array_equal(both[:768], alone)
    assert np.linalg.norm(both[768:] - expected) < 0.03 * np.linalg.norm(expected)
    published = backbones.published(clip.name)
    assert (published.mean, published.std) == (clip.mean, clip.std)


def test_both_backbones_see_the_same_edited_copy(photo):
    image = photo(0, 500)
    first, second = Editing(backbones=SMALL.backbones * 2).views(image)
    assert np.array_equal(first, second)
    assert not np.array_equal(first, SMALL.views(image)[0])


def test_a_png_looks_like_its_jpeg_and_shape_shows_nothing(photo, tmp_path):
    image, wide = photo(1, 56), Image.new("RGB", (120, 56), "red")
    wide.paste(image, (32, 0))
    png, jpeg = saved(image, tmp_path / "a.png"), saved(image, tmp_path / "a.jpg", quality=75)
    assert np.array_equal(extract(SMALL, [png], 75, None), extract(SMALL, [jpeg], 75, None))
    assert not np.array_equal(extract(SMALL, [png], None, None), extract(SMALL, [jpeg], None, None))
    assert np.array_equal(SMALL.views(wide), [np.asarray(image)])


def test_the_cache_is_keyed_by_picture_and_by_what_shaped_the_features(photo, tmp_path):
    samples = [saved(photo(2), tmp_path / "a.png"), saved(photo(3), tmp_path / "b.jpg")]
    first = extract(SMALL, samples, 75, tmp_path / "cache")
    for path in tmp_path.glob("?.*"):
        path.unlink()

    def cached(extractor, quality):
        return np.isfinite(extract(extractor, samples, quality, tmp_path / "cache")).any(1).tolist()

    assert np.array_equal(extract(SMALL, samples, 75, tmp_path / "cache"), first)
    assert cached(SMALL, 90) == cached(SMALL, None) == [False, True]
    assert cached(extractor_of(layers=("blocks.2",), size=56, crop=0.9), 75) == [False, False]
    cache.erase(tmp_path / "cache", [samples[1].key])
    assert cached(SMALL, 75) == [True, False]


def test_trimming_keeps_the_newest_and_a_damaged_cache_says_what_to_do(tmp_path):
    names = [f"{number:064}" for number in range(200)]
    cache.write(tmp_path, "key", [(name, cache.LOSSY, np.ones(3072, np.float16)) for name in names])
    cache.trim(tmp_path, 400_000)
    kept = [name for name, _ in cache.read(tmp_path, "key", names, None)]
    assert kept == names[-len(kept) :]
    assert 200_000 < (tmp_path / cache.FILE_NAME).stat().st_size <= 400_000
    (tmp_path / cache.FILE_NAME).write_bytes(b"not a database" * 100)
    with pytest.raises(FauxlensError, match="safe to delete"):
        list(cache.read(tmp_path, "key", names, None))


def test_a_convolutional_backbone_can_be_read_at_a_named_layer(photo, tmp_path):
    extractor = extractor_of("resnet18.tv_in1k", layers=("layer2",), size=64)
    assert extract(extractor, [saved(photo(4), tmp_path / "a.jpg")], None, None).shape == (1, 128)
    with pytest.raises(FauxlensError, match="no layer 'layer2:cls'"):
        tokenless = extractor_of("resnet18.tv_in1k", layers=("layer2:cls",))
        extract(tokenless, [saved(photo(4), tmp_path / "a.jpg")], None, None)


def test_embeddings_put_a_copy_nearest_to_its_original(photo, tmp_path):
    images = [photo(5), photo(6), photo(5).resize((120, 120))]
    samples = [saved(image, tmp_path / f"{n}.png") for n, image in enumerate(images)]
    assert cached_embeddings([sample.key for sample in samples], tmp_path) == {}
    first, other, copy = embeddings(samples, None, tmp_path)
    assert first @ first == pytest.approx(1)
    assert first @ copy > first @ other
    assert cached_embeddings([samples[0].key], tmp_path)[samples[0].key] == pytest.approx(first, abs=1e-5)


def test_a_file_saved_again_keeps_its_features_and_a_changed_one_gets_none(photo, tmp_path):
    path, folder = tmp_path / "a.png", tmp_path / "cache"
    before = saved(photo(7), path)
    first = extract(SMALL, [before], 75, folder)
    after = saved(photo(7), path, compress_level=0)
    assert after.sha256 != before.sha256
    assert not extract(SMALL, [before], 75, None).size
    path.unlink()
    assert np.array_equal(extract(SMALL, [after], 75, folder), first)
