"""Toy generators: a tiny linear autoencoder, whose last step of upsampling leaves each toy's artefacts."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Generator = Callable[[Image.Image], Image.Image]
PATCH, CODE = 4, 4  # the code holds four numbers for each square of four pixels a side
OVERLAP = 0.53  # a transposed convolution's outer weights; any value but a half leaves a checkerboard


def fit_generators(photographs: Sequence[Image.Image]) -> dict[str, Generator]:
    """Each toy's function that redraws an image. The best linear code is the main components of patches."""
    patches = np.concatenate([_patches(image).reshape(-1, 3 * PATCH**2) for image in photographs])
    components = np.linalg.eigh(patches.T @ patches).eigenvectors[:, -CODE:]

    def shuffled(image: Image.Image) -> Image.Image:
        decoded = _patches(image) @ components @ components.T
        squares = decoded.reshape(*decoded.shape[:2], PATCH, PATCH, 3)
        return _image(squares.swapaxes(1, 2).reshape(image.height, image.width, 3))

    return {
        "toy-deconv": lambda image: _transposed_convolution(shuffled(image).reduce(2)),
        "toy-shuffle": shuffled,
        "toy-smooth": lambda image: shuffled(image).reduce(2).resize(image.size, Image.Resampling.BILINEAR),
    }


def _transposed_convolution(image: Image.Image) -> Image.Image:
    """With a kernel of three and a stride of two, along each axis in turn."""
    values = _values(image)
    for _ in range(2):
        between = OVERLAP * (values + np.concatenate([values[1:], values[-1:]]))
        values = np.stack([values, between], axis=1).reshape(-1, *values.shape[1:]).swapaxes(0, 1)
    return _image(values)


def _patches(image: Image.Image) -> NDArray[np.float64]:
    rows, columns = image.height // PATCH, image.width // PATCH
    return _values(image).reshape(rows, PATCH, columns, PATCH, 3).swapaxes(1, 2).reshape(rows, columns, -1)


def _values(image: Image.Image) -> NDArray[np.float64]:
    return np.asarray(image, np.float64) - 128


def _image(values: NDArray[np.float64]) -> Image.Image:
    return Image.fromarray((values + 128).round().clip(0, 255).astype(np.uint8))
