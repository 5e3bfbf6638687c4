"""A hash of a function that has no file, which is the same when its notebook cell runs again."""

import hashlib
import inspect
from collections.abc import Iterator
from functools import partial
from types import CellType, CodeType, FunctionType, MethodType

import numpy as np

_PLAIN = (bool, int, float, complex, str, bytes, type(None), np.generic)


def code_digest(function: object) -> str:
    """Covers its code, and the plain values, arrays and functions of its own module that it refers to.

    Any other object counts by its type alone, so a change to a network's weights does not show here.
    """
    digest = hashlib.sha256()
    for part in _parts(function, getattr(function, "__module__", None), {}):
        digest.update(repr(part).encode())
    return digest.hexdigest()


def _parts(value: object, module: str | None, seen: dict[int, object]) -> Iterator[object]:
    if isinstance(value, _PLAIN):
        yield value
    elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
        yield hashlib.sha256(value.tobytes()).digest()
    elif id(value) not in seen:
        seen[id(value)] = value  # holding it keeps its id from being used again
        yield value.__qualname__ if isinstance(value, FunctionType) else type(value).__name__
        for member in _members(value, module):
            yield from _parts(member, module, seen)


def _members(value: object, module: str | None) -> list[object]:
    """Lists and dictionaries are left out, because a function may use them as a log or a cache."""
    if isinstance(value, tuple):
        return list(value)
    if isinstance(value, CodeType):
        return [value.co_code, *value.co_names, *value.co_consts]
    if isinstance(value, partial):
        return [value.func, *value.args, *value.keywords.items()]
    if isinstance(value, MethodType):
        return [value.__func__]
    if isinstance(value, FunctionType) and value.__module__ in (module, "__main__"):
        used = [value.__globals__.get(name) for name in _names(value.__code__)]
        enclosed = [cell.cell_contents for cell in value.__closure__ or () if cell != CellType()]
        return [value.__code__, value.__defaults__, *(value.__kwdefaults__ or {}).items(), *used, *enclosed]
    call = inspect.getattr_static(type(value), "__call__", None)
    return [call] if isinstance(call, FunctionType) else []


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
