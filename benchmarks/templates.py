"""Layouts that many different photographs share: app frames, letterboxes and memes."""

import random
from collections.abc import Callable

from PIL import Image, ImageDraw, ImageOps

Layout = Callable[[Image.Image], Image.Image]
WORDS = ["like", "share", "reply", "follow", "home", "search", "today", "photo", "comment", "more"]


def app_screen(size: tuple[int, int], paper: str, ink: str) -> Image.Image:
    """A title bar over rows of icons and text."""
    screen, words = Image.new("RGB", size, paper), random.Random(0)
    draw = ImageDraw.Draw(screen)
    draw.rectangle((0, 0, size[0], 44), "#3060c0")
    draw.text((14, 10), "Photo feed", "white", font_size=22)
    for top in range(54, size[1], 34):
        draw.ellipse((8, top, 32, top + 24), tuple(words.choices(range(256), k=3)))
        draw.text((42, top + 2), " ".join(words.choices(WORDS, k=words.randint(3, 9))), ink, font_size=17)
    return screen


def inside(template: Image.Image, left: float, top: float, width: float, height: float) -> Layout:
    """Puts a photograph into a rectangle of the template, given in fractions of its sides."""

    def place(photo: Image.Image) -> Image.Image:
        page, (across, down) = template.copy(), template.size
        fitted = ImageOps.fit(photo, (round(width * across), round(height * down)))
        page.paste(fitted, (round(left * across), round(top * down)))
        return page

    return place


def layouts(background: Image.Image) -> dict[str, Layout]:
    """The memes are made on the photograph `background`."""
    light, dark = app_screen((360, 640), "white", "black"), app_screen((640, 400), "#181818", "#dddddd")
    meme = ImageOps.fit(background, (480, 480))
    return {
        "app, large photo": inside(light, 0, 0.25, 1, 0.45),
        "app, small photo": inside(light, 0.3, 0.4, 0.4, 0.2),
        "app, photo in a corner": inside(dark, 0.84, 0.76, 0.15, 0.22),
        "app, photo along an edge": inside(light, 0, 0.85, 1, 0.15),
        "letterbox": inside(Image.new("RGB", (360, 640)), 0, 0.36, 1, 0.28),
        "meme, one panel": inside(meme, 0.5, 0.5, 0.5, 0.5),
        "meme, small inset": inside(meme, 0.04, 0.04, 0.16, 0.16),
    }
