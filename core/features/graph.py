"""Writing an ONNX graph, one operator at a time."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, NDArray
from onnx import helper, numpy_helper

OPSET = 23  # the first with `Attention`
IR_VERSION = 11  # the oldest that holds this opset, so that older runtimes open the file
Operand = str | ArrayLike
"""The name of a value in the graph, or a constant."""


class Graph:
    """Collects inputs, nodes and constants, and names each new value."""

    def __init__(self) -> None:
        self._graph = onnx.GraphProto(name="fauxlens")

    def input(self, name: str, dtype: type[np.generic], shape: Sequence[int | str]) -> str:
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self._graph.input.append(helper.make_tensor_value_info(name, kind, shape))
        return name

    def op(self, kind: str, *operands: Operand, **attributes: Any) -> str:
        """Add an operator, and give the name of its result."""
        name = f"{kind}_{len(self._graph.node)}"
        inputs = [self._name(operand) for operand in operands]
        self._graph.node.append(helper.make_node(kind, inputs, [name], **attributes))
        return name

    def constant(self, array: NDArray[Any]) -> str:
        """A constant of the array's own type. A number that is given straight to `op` is float32 or int64."""
        name = f"constant_{len(self._graph.initializer)}"
        self._graph.initializer.append(numpy_helper.from_array(array, name))
        return name

    def slice(self, value: str, axis: int, start: int, end: int | None = None) -> str:
        return self.op("Slice", value, [start], [np.iinfo(np.int64).max if end is None else end], [axis])

    def include(self, model: onnx.ModelProto, *operands: Operand) -> list[str]:
        """Add a whole model with these operands as its inputs, and give the names of its outputs."""
        inner = onnx.compose.add_prefix_graph(model.graph, f"part_{len(self._graph.node)}/", inplace=True)
        for operand, given in zip(operands, inner.input, strict=True):
            self._graph.node.append(helper.make_node("Identity", [self._name(operand)], [given.name]))
        self._graph.node.extend(inner.node)
        self._graph.initializer.extend(inner.initializer)
        return [output.name for output in inner.output]

    def model(self, outputs: Mapping[str, str], shape: Sequence[int | str | None]) -> onnx.ModelProto:
        """The finished model. `outputs` gives public names to float32 values of this shape."""
        for name, value in outputs.items():
            self._graph.node.append(helper.make_node("Identity", [value], [name]))
            self._graph.output.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape))
        opsets = [helper.make_opsetid("", OPSET)]
        return helper.make_model(
            self._graph, opset_imports=opsets, ir_version=IR_VERSION, producer_name="fauxlens"
        )

    def _name(self, operand: Operand) -> str:
        if isinstance(operand, str):
            return operand
        array = np.asarray(operand)
        return self.constant(array.astype(np.float32) if array.dtype.kind == "f" else array)
