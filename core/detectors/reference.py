"""The recipes that are settings for fine-tuning, forensics or an ensemble. docs/recipes.md explains them."""

from core.detectors.protocol import Recipe

RECIPES = {
    # Chosen on CIFAKE's train folder alone. Two stages instead of three, or a fine-tuned DINOv2-Small, lose
    # about a point of accuracy; `mirror` adds 0.1 to 0.4. Label smoothing, CutMix, cutout, longer shifts,
    # transposing, a second network and statistics of JPEG coefficients add nothing.
    "tiny": Recipe(
        "finetune",
        "For thumbnails: a ResNet-18 reshaped to see every pixel.",
        {
            "backbone": "resnet18.tv_in1k",
            "small_images": True,
            "crop": True,
            "equalise": True,
            "mirror": True,
            "shift": 2,
            "optimiser": "muon",
            "batch": 128,
            "epochs": 8,
            "rate": 2e-3,
            "schedule": "one-cycle",
            "balance": True,
            "monitor": "last",
        },
        max_images=120_000,
    ),
    "resnet18": Recipe(
        "finetune",
        "The published CIFAKE baseline: ResNet-18 at 128 px, its head and then every layer.",
        {
            "backbone": "resnet18.tv_in1k",
            "size": 128,
            "head_epochs": 3,
            "head_schedule": "step",
            "epochs": 10,
            "rate": 1e-5,
            "patience": 2,
        },
        policy="fixed:0.5",
        max_images=200_000,
    ),
    "resnet50": Recipe(
        "finetune",
        "Synthetic Sight: ResNet-50 at 224 px, a two-layer head and then the last stage.",
        {
            "backbone": "resnet50.tv_in1k",
            "head_width": 256,
            "head_dropout": 0.3,
            "size": 224,
            "jitter": 0.1,
            "hue": 0.02,
            "head_epochs": 3,
            "head_rate": 5e-4,
            "head_schedule": "plateau",
            "epochs": 12,
            "rate": 1e-5,
            "schedule": "plateau",
            "layers": ["layer4"],
            "join": True,
            "weight_decay": 1e-4,
            "patience": 3,
            "monitor": "val_f1",
            "seed": 13,
        },
        policy="f1",
        max_images=200_000,
    ),
    "forensic": Recipe(
        "forensics", "Four signals that a person can see: spectrum, noise, perspective and light."
    ),
    "ensemble": Recipe(
        "ensemble", "Calibrated members, `auto` and `forensic` unless set, weighted on validation."
    ),
}
