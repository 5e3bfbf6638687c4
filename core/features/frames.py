"""Finding the picture inside a plain frame or letterbox."""

import numpy as np
from PIL import Image

Box = tuple[float, float, float, float]
GRID = 256
PLAIN = 10  # the most that grey levels differ along a frame; JPEG's noise stays within it


def inside_frame(image: Image.Image) -> Box:
    """The image without plain bands on two opposite sides. A band on one side, such as a sky, stays."""
    grey = np.asarray(image.convert("L").resize((GRID, GRID), Image.Resampling.BOX))
    box = [0, 0, GRID, GRID]
    for axis in (0, 1, 0, 1):  # twice, for a frame around a letterbox
        spread = np.ptp(grey[box[1] : box[3], box[0] : box[2]], axis=axis)
        busy = np.flatnonzero(spread > PLAIN)
        if len(busy) and busy[0] > 0 and busy[-1] < len(spread) - 1 and np.ptp(busy) >= GRID / 4:
            # One line further in, because the first and last lines blend the frame with the picture.
            box[axis], box[axis + 2] = box[axis] + int(busy[0]) + 1, box[axis] + int(busy[-1])
    left, top, right, bottom = (edge * side / GRID for edge, side in zip(box, image.size * 2, strict=True))
    return left, top, right, bottom
