"""Error themes in words."""

from core.audits.themes.audit import ErrorTheme, ThemeAudit
from core.manifest.filters import ImageFilter
from core.reporting.blocks import KeyFigure, KeyFigures
from core.stats.estimate import Estimate
from core.wording import counted

OUTCOME = {"real": "false_positive", "fake": "false_negative"}
ERRORS = {"real": ("false positive", "false positives"), "fake": ("missed fake", "missed fakes")}
RATES = {"real": "False-positive rate", "fake": "Miss rate"}
METHOD = (
    "Each theme was found on one half of the validation and test images, and its rates come from the other "
    "half. The names are CLIP's guesses from a fixed list, so look at the images."
)


def lead(audit: ThemeAudit) -> str:
    real, fake = audit.errors["real"], audit.errors["fake"]
    if not real.count + fake.count:
        return f"{audit.model} has no validation or test images to be measured on."
    errors = f"{counted(real.hits or 0, *ERRORS['real'])} and {counted(fake.hits or 0, *ERRORS['fake'])}"
    among = f"{errors} among {counted(real.count + fake.count, 'image')}"
    if audit.themes:
        return f"{audit.model} has {counted(len(audit.themes), 'error theme')}. It has {among}."
    if not (real.hits or fake.hits):
        return f"{audit.model} has no error theme, because it has {among}."
    return (
        f"No error theme was found for {audit.model}, which has {among}. "
        "A theme with fewer than about ten errors cannot be told from chance."
    )


def title(theme: ErrorTheme) -> str:
    return f"{ERRORS[theme.label][1].capitalize()}: {theme.name}"


def sentence(theme: ErrorTheme) -> str:
    return f"{RATES[theme.label]}: {_rate(theme.rate)}, against {_rate(theme.rest)} for the rest."


def origins(theme: ErrorTheme) -> str:
    listed = ", ".join(f"{count:,} from {name}" for name, count in theme.origins.items())
    return f"In all, this theme has {counted(theme.errors, 'error')}{f': {listed}' * bool(listed)}."


def figures(model: str, theme: ErrorTheme) -> KeyFigures:
    """A small theme's interval is wide, but its test has shown that the rate is higher, so it is shown."""
    parts = (
        (f"{RATES[theme.label]} in this theme", theme.rate, theme.measured_subset),
        (f"Among the other {theme.label} images", theme.rest, theme.rest_subset),
    )
    return KeyFigures(
        [
            KeyFigure(
                name, rate.point, f"{rate.interval}; {rate.basis}", ImageFilter(model=model, subset=key)
            )
            for name, rate, key in parts
        ]
    )


def theme_errors(model: str, theme: ErrorTheme) -> ImageFilter:
    return ImageFilter(model=model, subset=theme.subset, outcome=OUTCOME[theme.label])


def summary(audit: ThemeAudit) -> str:
    """The whole result, for a terminal."""
    themes = [f"{title(theme)}\n  {sentence(theme)}\n  {origins(theme)}" for theme in audit.themes]
    return "\n\n".join([lead(audit), *themes, *[METHOD] * bool(themes)])


def _rate(rate: Estimate) -> str:
    return f"{rate.point} (95% interval {rate.interval}; {rate.basis})"
