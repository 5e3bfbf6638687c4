"""CLIP's two towers as ONNX graphs in 8-bit integers, written from its weights file without torch.

Weights have a scale for each channel, and activations a fixed scale or one for each token, so no image
depends on another. A few of CLIP's channels are far larger than the rest, and would leave them hardly any
of the 256 levels. So the residual stream is rotated, as in QuaRot (arXiv:2404.00456), which spreads those
channels over all. The rotation is folded into the weights, and undone where a layer is read.
"""

import re
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray
from PIL import Image
from safetensors import safe_open

from core.errors import FauxlensError
from core.features.extractor import MEAN_ONLY, OUTPUT, TOKEN_ONLY, Backbone
from core.features.graph import Graph

Array = NDArray[np.float32]
HEAD_WIDTH = 64
NORMAL_LIMIT = 4.0  # a rotated, normalised token is Gaussian, and 8 bits lose least when clipped here
GELU_FLOOR = 0.17  # QuickGELU is never below minus this
TINY = 1e-12


def image_tower(backbone: Backbone, weights: Path) -> onnx.ModelProto:
    """From `pixels` [image, row, column, colour] to `features` [image, feature]."""
    graph = Graph()
    tower = _Tower(graph, weights, "visual.")
    wanted = [_module(backbone, layer, tower.depth) for layer in backbone.layers]
    kernels = tower.array("conv1.weight")
    patch = kernels.shape[-1]
    side = backbone.size // patch
    pixels = graph.input("pixels", np.uint8, ["image", backbone.size, backbone.size, 3])

    # The pixels' mean and deviation are folded into the kernels and a bias.
    mean, std = (255 * np.reshape(values, (3, 1, 1)) for values in (backbone.mean, backbone.std))
    planes = graph.op("Cast", graph.op("Transpose", pixels, perm=[0, 3, 1, 2]), to=onnx.TensorProto.FLOAT)
    bias = -(kernels * mean / std).sum((1, 2, 3))
    patches = graph.op("Conv", planes, kernels / std, bias, strides=[patch] * 2)
    patches = graph.op("Reshape", patches, [0, tower.width, -1])
    tokens = graph.op("Pad", graph.op("Transpose", patches, perm=[0, 2, 1]), [0, 1, 0, 0, 0, 0])
    positions = tower.array("positional_embedding")
    added = np.vstack([positions[0] + tower.array("class_embedding"), _resampled(positions[1:], side)])
    tokens = tower.rotated(tower.norm(graph.op("Add", tokens, added), "ln_pre"))

    last = max(block for block, _ in wanted)
    in_last = [layer for layer, (block, _) in zip(backbone.layers, wanted, strict=True) if block == last]
    class_only = all(layer == OUTPUT or layer.endswith(TOKEN_ONLY) for layer in in_last)
    blocks = []
    for block in range(last + 1):
        blocks.append(tower.block(block, tokens, class_only=class_only and block == last))
        tokens = blocks[-1][""]

    parts = []
    for layer, (block, inner) in zip(backbone.layers, wanted, strict=True):
        if layer == OUTPUT:
            parts.append(tower.projected(graph.slice(tokens, 1, 0, 1), "ln_post", "proj"))
            continue
        normal = graph.op("LayerNormalization", blocks[block][inner], np.ones(tower.width_of(inner)))
        read = [] if layer.endswith(MEAN_ONLY) else [graph.slice(normal, 1, 0, 1)]
        read += [] if layer.endswith(TOKEN_ONLY) else [graph.op("ReduceMean", graph.slice(normal, 1, 1), [1])]
        parts += read if inner == ".mlp.act" else map(tower.rotated, read)
    features = graph.op("Flatten", graph.op("Concat", *parts, axis=2))
    return graph.model({"features": features}, ["image", None])


def text_tower(weights: Path) -> onnx.ModelProto:
    """From `tokens` [1, token], which end with the end token, to `embedding` [1, 1, channel]."""
    graph = Graph()
    tower = _Tower(graph, weights, "", causal=True)
    numbers = graph.input("tokens", np.int64, [1, "token"])
    words = graph.op("Gather", tower.array("token_embedding.weight"), numbers)
    positions = graph.op(
        "Slice", tower.array("positional_embedding"), [0], graph.op("Shape", numbers, start=1)
    )
    tokens = tower.rotated(graph.op("Add", words, positions))
    for block in range(tower.depth):
        tokens = tower.block(block, tokens)[""]
    embedding = tower.projected(graph.slice(tokens, 1, -1), "ln_final", "text_projection")
    return graph.model({"embedding": embedding}, [1, 1, None])


class _Tower:
    """Adds the blocks whose weights are named `prefix...` to a graph."""

    def __init__(self, graph: Graph, weights: Path, prefix: str, causal: bool = False) -> None:
        self._graph, self._file, self._prefix = graph, safe_open(weights, "numpy"), prefix
        self._causal = causal
        names: list[str] = self._file.keys()
        self.depth = sum(bool(re.fullmatch(rf"{prefix}transformer\..*\.ln_1\.bias", name)) for name in names)
        self.width: int = self.array("positional_embedding").shape[1]
        self._rotation = _rotation(self.width)
        self._shared_rotation = graph.op("Identity", self._rotation)

    def array(self, name: str) -> Array:
        return np.asarray(self._file.get_tensor(self._prefix + name), np.float32)

    def width_of(self, inner: str) -> int:
        return 4 * self.width if inner == ".mlp.act" else self.width

    def rotated(self, tokens: str) -> str:
        """Into the rotated space, or out of it again."""
        return self._graph.op("MatMul", tokens, self._shared_rotation)

    def norm(self, tokens: str, name: str) -> str:
        return self._graph.op("LayerNormalization", tokens, *self._layer(f"{name}."))

    def projected(self, token: str, norm: str, projection: str) -> str:
        return self._graph.op("MatMul", self.norm(self.rotated(token), norm), self.array(projection))

    def block(self, number: int, tokens: str, class_only: bool = False) -> dict[str, str]:
        """The block's results, by what timm adds to the block's name. `class_only` drops the other tokens."""
        graph, name = self._graph, f"transformer.resblocks.{number}."
        normal, heads = self._normal_bytes(tokens), self.width // HEAD_WIDTH
        weight, bias = self._after_norm(f"{name}ln_1.", f"{name}attn.in_proj_")
        asking = graph.slice(normal, 1, 0, 1) if class_only else normal
        projections = [
            self._product(source, NORMAL_LIMIT / 127, 128, *layer)
            for source, *layer in zip(
                [asking, normal, normal], np.split(weight, 3), np.split(bias, 3), strict=True
            )
        ]
        mixed = graph.op(
            "Attention", *projections, q_num_heads=heads, kv_num_heads=heads, is_causal=int(self._causal)
        )
        attended = self._to_stream(mixed, f"{name}attn.out_proj.", floor=None)
        tokens = graph.op("Add", graph.slice(tokens, 1, 0, 1) if class_only else tokens, attended)

        layer = self._after_norm(f"{name}ln_2.", f"{name}mlp.c_fc.")
        hidden = self._product(self._normal_bytes(tokens), NORMAL_LIMIT / 127, 128, *layer)
        hidden = graph.op("Mul", hidden, graph.op("Sigmoid", graph.op("Mul", hidden, 1.702)))
        change = self._to_stream(hidden, f"{name}mlp.c_proj.", floor=GELU_FLOOR)
        return {"": graph.op("Add", tokens, change), ".attn": attended, ".mlp.act": hidden, ".mlp": change}

    def _layer(self, name: str) -> tuple[Array, Array]:
        return self.array(f"{name}weight"), self.array(f"{name}bias")

    def _after_norm(self, norm: str, name: str) -> tuple[Array, Array]:
        """A layer that reads the rotated stream, with its norm's scale and shift folded in."""
        (scale, shift), (weight, bias) = self._layer(norm), self._layer(name)
        return (weight * scale) @ self._rotation, bias + weight @ shift

    def _normal_bytes(self, tokens: str) -> str:
        normal = self._graph.op("LayerNormalization", tokens, np.ones(self.width))
        return self._graph.op("QuantizeLinear", normal, NORMAL_LIMIT / 127, np.uint8(128))

    def _to_stream(self, values: str, name: str, floor: float | None) -> str:
        """A layer that writes the rotated stream. Values that are never below `-floor` need no sign."""
        graph = self._graph
        weight, bias = (self._rotation @ array for array in self._layer(name))
        if floor is None:
            step, zero, sizes = 1 / 127, 128, graph.op("Abs", values)
        else:
            step, zero = 1 / 255, 0
            sizes = values = graph.op("Add", values, floor)
            levels, scales = _quantised(weight)
            bias = bias - floor * levels.sum(1) * scales
        largest = graph.op("Add", graph.op("ReduceMax", sizes, [-1]), TINY)
        data = graph.op("QuantizeLinear", graph.op("Div", values, largest), step, np.uint8(zero))
        return graph.op("Add", graph.op("Mul", self._product(data, step, zero, weight), largest), bias)

    def _product(self, data: str, step: float, zero: int, weight: Array, bias: Array | None = None) -> str:
        """A linear layer on bytes that stand for `step * (data - zero)`."""
        graph, (levels, scales) = self._graph, _quantised(weight)
        sums = graph.op("MatMulInteger", data, levels.T, np.uint8(zero))
        scale = graph.op("Mul", step, scales)  # left to the graph: onnxruntime fuses this pattern
        result = graph.op("Mul", graph.op("Cast", sums, to=onnx.TensorProto.FLOAT), scale)
        return result if bias is None else graph.op("Add", result, bias)


def _module(backbone: Backbone, layer: str, depth: int) -> tuple[int, str]:
    """A layer's block, and its name inside the block."""
    if layer == OUTPUT:
        return depth - 1, ""
    found = re.fullmatch(rf"blocks\.(\d+)(|\.attn|\.mlp|\.mlp\.act)(|{TOKEN_ONLY}|{MEAN_ONLY})", layer)
    if not found or int(found[1]) >= depth:
        raise FauxlensError(
            f"{backbone.name} has no layer {layer!r} in int8. Set `layers` to names from blocks.0 to "
            f"blocks.{depth - 1}, alone or with .attn, .mlp or .mlp.act, or to {OUTPUT}."
        )
    return int(found[1]), found[2]


def _quantised(rows: Array) -> tuple[NDArray[np.int8], Array]:
    """Levels, and a scale for each row.

    Without VNNI, x86 adds each two neighbouring products in 16 bits. Their levels must then fit 8 bits too.
    """
    pairs = rows[:, ::2] + rows[:, 1::2]
    scales = np.maximum(np.abs(rows).max(1), np.abs(pairs).max(1)) / 127 + TINY
    return np.rint(rows / scales[:, None]).astype(np.int8), scales


def _rotation(width: int) -> Array:
    """An orthogonal matrix that is its own inverse. It keeps means, so layer norm commutes with it."""
    # NumPy promises that this generator's numbers never change.
    signs = np.r_[1, np.random.RandomState(0).choice([-1, 1], width // 2)]
    steps = np.arange(width)
    return np.fft.irfft(signs, width).astype(np.float32)[(steps[:, None] - steps) % width]


def _resampled(positions: Array, side: int) -> Array:
    """The patches' position embeddings for another grid, as timm resamples them."""
    planes = positions.T.reshape(positions.shape[1], round(len(positions) ** 0.5), -1)
    resized = [Image.fromarray(plane).resize((side, side), Image.Resampling.BICUBIC) for plane in planes]
    return np.stack([np.asarray(plane).ravel() for plane in resized], 1)
