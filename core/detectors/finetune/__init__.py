"""Fine-tuning a timm network. Recipes are settings for this one loop."""

from core.detectors.finetune.detector import restore
from core.detectors.finetune.loop import fit
from core.detectors.finetune.settings import FinetuneSettings

SETTINGS = FinetuneSettings

__all__ = ["SETTINGS", "fit", "restore"]
