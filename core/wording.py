"""Counts in sentences."""


def counted(number: int, singular: str, plural: str | None = None) -> str:
    """`1 image` or `2,000 images`. Where an s is not enough: `counted(n, "file is", "files are")`."""
    return f"{number:,} {singular if number == 1 else plural or singular + 's'}"
