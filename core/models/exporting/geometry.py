"""Cropping and resizing inside an ONNX graph, with the very pixels that Pillow gives Fauxlens.

ONNX's own `Resize` rounds differently, and an int8 network turns that into a visible change of score.
"""

from typing import Literal

import numpy as np
from onnx import TensorProto

from core.features import frames
from core.features.graph import Graph, Operand

Filter = Literal["box", "bilinear", "bicubic"]
Span = tuple[Operand, Operand]
"""Where a window starts and ends along one axis, in pixels."""
WEIGHT_STEPS = 2**22  # Pillow rounds a filter's weights to fractions of this
GREY = np.array([19595, 38470, 7471]) / 2**16  # Pillow's shares of red, green and blue


class GraphImage:
    """An RGB image [row, column, colour] of any size in a graph. Its arithmetic is in float64."""

    def __init__(self, graph: Graph, image: str) -> None:
        self._graph = graph
        self._planes = self._double(graph.op("Transpose", image, perm=[2, 0, 1]))
        shape = self._double(graph.op("Shape", image))
        self._sides = [graph.op("Gather", shape, axis) for axis in (1, 0)]
        self._short = self._op("Min", *self._sides)

    def whole(self) -> list[Span]:
        """A window is its span across, then its span down."""
        return [(0, side) for side in self._sides]

    def central_square(self, crop: float) -> list[Span]:
        """The window of `Backbone.box`."""
        op, kept = self._op, self._op("Mul", self._short, crop)
        return [
            (op("Div", op("Sub", side, kept), 2), op("Div", op("Add", side, kept), 2)) for side in self._sides
        ]

    def scaled_and_cropped(self, short_side: int, size: int) -> list[Span]:
        """The window of a fine-tuned network that crops."""
        op, spans = self._op, list[Span]()
        for side in self._sides:
            scaled = op("Floor", op("Div", op("Mul", side, max(short_side, size)), self._short))
            corner = op("Round", op("Div", op("Sub", scaled, size), 2))
            start, end = (op("Div", op("Mul", op("Add", corner, n), side), scaled) for n in (0, size))
            spans.append((start, end))
        return spans

    def inside_frame(self) -> list[Span]:
        """The window of `frames.inside_frame`."""
        op, graph = self._op, self._graph
        grey = self._rounded(op("ReduceSum", op("Mul", self._planes, GREY[:, None, None]), _axes(graph, 0)))
        grey = self._resized(grey, self.whole(), frames.GRID, "box")
        lines = np.arange(frames.GRID)
        spans: list[Span] = [(0, frames.GRID)] * 2
        for axis in (0, 1, 0, 1):
            (start, end), across = spans[axis], self._within(lines, spans[1 - axis])
            across = op("Unsqueeze", across, _axes(graph, 1 - axis))
            darkest = op("ReduceMin", op("Where", across, grey, 255), _axes(graph, 0, 1 + axis), keepdims=0)
            lightest = op("ReduceMax", op("Where", across, grey, 0), _axes(graph, 0, 1 + axis), keepdims=0)
            busy = op("Greater", op("Sub", lightest, darkest), frames.PLAIN)
            busy = op("And", busy, self._within(lines, spans[axis]))
            first = op("ReduceMin", op("Where", busy, lines, frames.GRID), keepdims=0)
            last = op("ReduceMax", op("Where", busy, lines, 0), keepdims=0)
            framed = op("And", op("Greater", first, start), op("Less", last, op("Sub", end, 1)))
            framed = op("And", framed, op("GreaterOrEqual", op("Sub", last, first), frames.GRID / 4))
            spans[axis] = op("Where", framed, op("Add", first, 1), start), op("Where", framed, last, end)
        steps = [op("Div", side, frames.GRID) for side in self._sides]
        return [
            (op("Mul", start, step), op("Mul", end, step))
            for (start, end), step in zip(spans, steps, strict=True)
        ]

    def view(self, window: list[Span], size: int, filter: Filter) -> str:
        """The window's pixels as bytes, shaped [1, size, size, 3]."""
        graph = self._graph
        pixels = graph.op("Cast", self._resized(self._planes, window, size, filter), to=TensorProto.UINT8)
        return graph.op("Unsqueeze", graph.op("Transpose", pixels, perm=[1, 2, 0]), [0])

    def _resized(self, planes: str, window: list[Span], size: int, filter: Filter) -> str:
        """Pillow rounds after each of two passes. It goes down first if that side shrinks twice as much."""
        op = self._op
        across, down = (
            self._weights(side, span, size, filter) for side, span in zip(self._sides, window, strict=True)
        )
        across = op("Transpose", across)
        across_first = op("MatMul", down, self._rounded(op("MatMul", planes, across)))
        down_first = op("MatMul", self._rounded(op("MatMul", down, planes)), across)
        wider, taller = (op("Sub", side, size) for side in self._sides)
        is_tall = op("Greater", taller, op("Max", op("Mul", wider, 2), 0))
        return self._rounded(op("Where", is_tall, down_first, across_first))

    def _weights(self, side: str, span: Span, size: int, filter: Filter) -> str:
        """Each old pixel's share in each new one: [new, old]."""
        op = self._op
        start, end = (self._double(op("Cast", edge, to=TensorProto.FLOAT)) for edge in span)
        scale = op("Div", self._double(op("Cast", op("Sub", end, start), to=TensorProto.FLOAT)), size)
        centres = op("Add", start, op("Mul", np.arange(size)[:, None] + 0.5, scale))
        offsets = op("Add", op("Sub", op("Range", 0, side, 1), centres), 0.5)
        weights = self._filter(op("Mul", offsets, op("Div", 1, op("Max", scale, 1))), filter)
        weights = op("Div", weights, op("ReduceSum", weights, _axes(self._graph, 1)))
        return op("Div", op("Round", op("Mul", weights, WEIGHT_STEPS)), WEIGHT_STEPS)

    def _filter(self, offsets: str, filter: Filter) -> str:
        op, x = self._op, self._op("Abs", offsets)
        if filter == "box":
            return self._double(op("And", op("Greater", offsets, -0.5), op("LessOrEqual", offsets, 0.5)))
        if filter == "bilinear":
            return op("Max", op("Sub", 1, x), 0)
        near, far = self._polynomial(x, 1.5, -2.5, 0, 1), self._polynomial(x, -0.5, 2.5, -4, 2)
        return op("Where", op("Less", x, 1), near, op("Where", op("Less", x, 2), far, 0))

    def _polynomial(self, x: str, highest: float, *coefficients: float) -> Operand:
        value: Operand = highest
        for coefficient in coefficients:
            value = self._op("Add", self._op("Mul", value, x), coefficient)
        return value

    def _within(self, lines: Operand, span: Span) -> str:
        return self._op("And", self._op("GreaterOrEqual", lines, span[0]), self._op("Less", lines, span[1]))

    def _rounded(self, values: str) -> str:
        return self._op("Clip", self._op("Floor", self._op("Add", values, 0.5)), 0, 255)

    def _double(self, values: str) -> str:
        return self._graph.op("Cast", values, to=TensorProto.DOUBLE)

    def _op(self, kind: str, *operands: Operand, **attributes: object) -> str:
        """An operator whose constants are float64."""
        named = (x if isinstance(x, str) else self._graph.constant(np.asarray(x, float)) for x in operands)
        return self._graph.op(kind, *named, **attributes)


def _axes(graph: Graph, *axes: int) -> str:
    return graph.constant(np.array(axes))
