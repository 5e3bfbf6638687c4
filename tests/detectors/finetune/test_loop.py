from dataclasses import replace
from hashlib import sha256

import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn
from torchvision import transforms

from core.detectors import finetune, recipes
from core.detectors.finetune import loop, pixels
from core.detectors.finetune.network import halved
from core.detectors.protocol import Context, Example, UnreadableSamplesError, labels
from core.errors import FauxlensError
from core.features import backbones
from core.features.samples import Sample
from core.progress import listening

QUICK = {"backbone": "test_resnet", "pretrained": False, "size": 32, "batch": 8, "epochs": 2, "rate": 3e-3}


@pytest.fixture(scope="module")
def sets(photo, tmp_path_factory):
    folder, examples = tmp_path_factory.mktemp("images"), []
    for number in range(49):
        photo(number, 32, fake=number % 2).save(path := folder / f"{number}.png")
        sample = Sample(str(path), 32, sha256(path.read_bytes()).hexdigest(), key=str(number))
        examples.append(Example(sample, bool(number % 2)))
    return examples[:33], examples[33:]  # 33 would leave a last batch of one image


def train(sets, context=None, recipe="tiny", **settings):
    configured = recipes.configure(recipe, QUICK | {"small_images": False} | settings)[1]
    return finetune.fit(configured, *sets, context or Context())


def same(first, second):
    first, second = first.detector.state()[1], second.detector.state()[1]
    return all(np.array_equal(first[name], second[name]) for name in first)


def test_it_learns_a_planted_trace_and_reports_each_epoch(sets):
    fitted = train(sets, epochs=10, backbone="resnet10t")
    logits = fitted.detector.score([e.sample for e in sets[1]], Context()).logits
    assert np.mean((logits >= 0) == labels(sets[1])) == fitted.history[-1]["val_accuracy"] > 0.9
    assert [row["epoch"] for row in fitted.history] == list(range(1, 11))


def test_the_loop_takes_the_steps_of_a_plain_torch_loop(sets):
    plain = {"batch": 33, "flip": False, "mixed_precision": False, "monitor": "last", "head_epochs": 0}
    start = train(sets, recipe="resnet18", **plain, epochs=1, rate=1e-30).detector.network
    network = nn.Sequential(start.backbone, start.head).train()
    steps = transforms.Compose(
        [transforms.ToTensor(), transforms.Normalize(start.preprocessing.mean, start.preprocessing.std)]
    )
    images = torch.stack([steps(Image.open(e.sample.source)) for e in sets[0]])
    optimiser, losses = torch.optim.Adam(network.parameters(), QUICK["rate"]), []
    for _ in range(4):
        loss = nn.BCEWithLogitsLoss()(network(images)[:, 0], torch.tensor(labels(sets[0])).float())
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    history = train(sets, recipe="resnet18", **plain, epochs=4).history
    assert [row["train_loss"] for row in history] == pytest.approx(losses, abs=1e-3)
    assert losses[-1] < losses[0] - 0.01


def test_a_halved_stem_answers_as_the_whole_one_does_on_an_enlarged_image():
    random = torch.Generator().manual_seed(0)
    kernels, image = torch.randn(4, 3, 7, 7, generator=random), torch.rand(1, 3, 16, 16, generator=random)
    enlarged = nn.functional.interpolate(image, scale_factor=2, mode="bilinear")
    expected = nn.functional.conv2d(enlarged, kernels, stride=2, padding=3)
    found = nn.functional.conv2d(image, halved(kernels), padding=3)
    assert torch.allclose(found[..., 2:-2, 2:-2], expected[..., 2:-2, 2:-2], atol=1e-4)


def test_the_seed_decides_the_weights_and_leaves_other_random_draws_alone(sets):
    before = torch.get_rng_state()
    first = train(sets)
    assert torch.equal(before, torch.get_rng_state())
    assert same(first, train(sets))
    assert not same(first, train(sets, Context(seed=1)))


@pytest.mark.parametrize(
    ("recipe", "settings"),
    [("tiny", {"shift": 2}), ("resnet18", {"head_epochs": 1}), ("resnet50", {"head_epochs": 1})],
)
def test_a_killed_run_ends_where_an_unbroken_one_does(sets, tmp_path, monkeypatch, recipe, settings):
    unbroken = train(sets, recipe=recipe, **settings)
    monkeypatch.setattr(loop, "SAVE_SECONDS", 0)
    titles = []

    def kill(title, done, total):
        if title.startswith("Epoch 2") and done > 16:
            raise KeyboardInterrupt

    with listening(kill), pytest.raises(KeyboardInterrupt):
        train(sets, Context(tmp_path), recipe, **settings)
    with listening(lambda title, *_: titles.append(title)):
        resumed = train(sets, Context(tmp_path), recipe, **settings)
    assert not any(title.startswith("Epoch 1") for title in titles)
    assert resumed.history == unbroken.history
    assert same(resumed, unbroken)


def test_a_checkpoint_serves_only_the_same_labels_and_a_damaged_one_is_replaced(sets, tmp_path):
    first = train(sets, Context(tmp_path))
    (saved,) = (tmp_path / "checkpoints").iterdir()
    saved.write_bytes(saved.read_bytes()[:999])
    assert same(first, train(sets, Context(tmp_path)))
    relabelled = [replace(sets[0][0], fake=True), *sets[0][1:]]
    assert not same(first, train((relabelled, sets[1]), Context(tmp_path)))


def test_a_set_too_large_for_memory_trains_alike(sets, monkeypatch):
    kept = train(sets)
    monkeypatch.setattr(pixels, "MEMORY_SHARE", 0)
    assert same(kept, train(sets))


def test_only_the_head_and_the_named_layers_move(sets):
    def weights(**settings):
        fitted = train(sets, recipe="resnet50", head_epochs=1, monitor="last", **settings)
        return dict(fitted.detector.network.named_parameters())

    head_only, joined = weights(epochs=0), weights(epochs=1)
    moved = {name for name in joined if not torch.equal(joined[name], head_only[name])}
    assert {".".join(name.split(".")[:2]) for name in moved} == {
        "backbone.layer4",
        "head.0",
        "head.1",
        "head.4",
    }


def test_the_best_epoch_is_restored(sets):
    backwards = [replace(example, fake=not example.fake) for example in sets[1]]
    fitted = train(
        (sets[0], backwards),
        recipe="resnet18",
        head_epochs=0,
        epochs=8,
        backbone="resnet10t",
        mixed_precision=False,
    )
    logits = fitted.detector.score([e.sample for e in backwards], Context()).logits
    losses = [row["val_loss"] for row in fitted.history]
    best = np.argmax([row["val_accuracy"] for row in fitted.history])
    assert len(losses) == best + 3  # patience 2
    assert np.mean(np.logaddexp(0, logits) - labels(backwards) * logits) == pytest.approx(losses[best])


@pytest.mark.parametrize("backbone", ["test_vit", "test_convnext", "test_efficientnet"])
def test_other_timm_backbones_train_and_restore_with_their_own_normalisation(sets, backbone):
    fitted = train(sets, backbone=backbone, epochs=1)
    config, tensors = fitted.detector.state()
    samples = [e.sample for e in sets[1]]
    published = backbones.create(backbone, None).pretrained_cfg
    assert config["preprocessing"]["mean"] == list(published["mean"])
    restored = finetune.restore(config, tensors).score(samples, Context()).logits
    assert restored.tolist() == fitted.detector.score(samples, Context()).logits.tolist()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"backbone": "resnet19"}, "no backbone named 'resnet19'"),
        ({"backbone": "resnet18.nonesuch"}, "resnet18.nonesuch"),
        ({"layers": ["layer9"]}, "no layer 'layer9'.*layer4"),
        ({"backbone": "test_vit", "small_images": True}, "not a plain ResNet"),
        ({"epochs": 0}, "both 0"),
        ({"rate": 1e30}, "diverged"),
    ],
)
def test_settings_that_cannot_work_are_named(sets, settings, message):
    with pytest.raises(FauxlensError, match=message):
        train(sets, **settings)


def test_files_deleted_between_epochs_are_all_named(sets, photo, tmp_path, monkeypatch):
    monkeypatch.setattr(pixels, "MEMORY_SHARE", 0)
    paths = [tmp_path / "a.png", tmp_path / "b.png"]
    for path in paths:
        photo(0, 32).save(path)

    def delete(title, *_):
        for path in paths if title.startswith("Epoch 2") else ():
            path.unlink(missing_ok=True)

    with listening(delete), pytest.raises(UnreadableSamplesError) as raised:
        train(([*sets[0], *(Example(Sample(str(path), 32), False) for path in paths)], sets[1]))
    assert sorted(sample.source for sample, _ in raised.value.unreadable) == list(map(str, paths))


def test_a_png_and_its_jpeg_look_the_same_to_tiny(sets, tmp_path):
    png = sets[1][0].sample
    Image.open(png.source).save(tmp_path / "copy.jpg", quality=80)
    detector = train(([replace(e, jpeg_quality=80) for e in sets[0]], sets[1]), epochs=1).detector
    first, second = (
        detector.score([s], Context()).logits for s in (png, Sample(str(tmp_path / "copy.jpg"), 32))
    )
    assert first == second
