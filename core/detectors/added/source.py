"""A Python function in a file: finding it, hashing its code and importing it."""

import ast
import hashlib
import importlib.util
import inspect
import sys
from collections.abc import Iterator
from functools import reduce
from pathlib import Path
from types import ModuleType

from core.detectors.added.detector import Function, running
from core.detectors.protocol import Strict
from core.errors import UsageError

_OWN_PACKAGES = ("core", "fauxlens", "workbench", "__main__")
_imported_files: set[str] = set()


class Source(Strict):
    """Where a function is. `module` is None for a file that was named by its path."""

    file: Path
    module: str | None
    function: str

    @property
    def origin(self) -> str:
        return f"{self.module or self.file}:{self.function}"

    @property
    def root(self) -> Path:
        """The folder that its imports start from."""
        depth = self.module.count(".") + (self.file.stem == "__init__") if self.module else 0
        return self.file.parents[depth]

    def digest(self) -> str:
        """A hash of the file and of the user's own files that it imports, wherever they are kept."""
        hashes = sorted(hashlib.sha256(file.read_bytes()).hexdigest() for file in self._files())
        return hashlib.sha256(" ".join([self.function, *hashes]).encode()).hexdigest()

    def load(self) -> Function:
        """Run the code as it is on disk now, even if this process has imported it before."""
        _imported_files.update(map(str, self._files()))
        for name, module in list(sys.modules.items()):
            file = inspect.getattr_static(module, "__file__", None)
            if file in _imported_files and name.partition(".")[0] not in _OWN_PACKAGES:
                del sys.modules[name]
        if not self._installed:
            sys.path[:] = [str(self.root), *(entry for entry in sys.path if entry != str(self.root))]
        importlib.invalidate_caches()
        with running(self.origin):
            module = importlib.import_module(self.module) if self.module else self._run_file()
        try:
            function = reduce(getattr, self.function.split("."), module)
        except AttributeError:
            function = None
        if not callable(function):
            raise UsageError(f"{self.file} has no function named {self.function!r}.")
        return function

    @property
    def _installed(self) -> bool:
        return self.root.name in ("site-packages", "dist-packages")

    def _run_file(self) -> ModuleType:
        module = ModuleType(f"_fauxlens_detector_{self.file.stem}")  # `code.py` must not hide Python's own
        module.__file__ = str(self.file)
        sys.modules[module.__name__] = module
        exec(compile(self.file.read_bytes(), self.file, "exec"), vars(module))
        return module

    def _files(self) -> set[Path]:
        """Found by reading import statements. Of an installed module, only its own package is followed."""
        top = self.root / self.file.relative_to(self.root).parts[0] if self._installed else self.root
        found: set[Path] = set()
        pending = [self.file, *_module_files(self.root, self.module or "")]
        while pending:
            if (file := pending.pop()) not in found and file.is_relative_to(top):
                found.add(file)
                pending += _imports(file, self.root)
        return found


def locate(text: str) -> Source:
    """The function that `FILE_OR_MODULE:FUNCTION` names. A module may also be in the current folder."""
    place, _, function = text.rpartition(":")
    if not place or not all(part.isidentifier() for part in function.split(".")):
        raise UsageError(f"Name the function as FILE:FUNCTION or MODULE:FUNCTION, not as {text!r}.")
    if place.endswith(".py") or not all(part.isidentifier() for part in place.split(".")):
        if not (file := Path(place).expanduser().resolve()).is_file():
            raise UsageError(f"There is no file {file}.")
        return Source(file=file, module=None, function=function)
    for folder in (Path.cwd(), *map(Path, sys.path)):
        stem = folder.resolve().joinpath(*place.split("."))
        for file in (stem / "__init__.py", stem.with_suffix(".py")):
            if file.is_file():
                return Source(file=file, module=place, function=function)
    with running(text):  # an editable install is not on `sys.path`
        spec = importlib.util.find_spec(place) if importlib.util.find_spec(place.split(".")[0]) else None
    if not (spec and spec.origin and spec.origin.endswith(".py")):
        raise UsageError(f"There is no Python module {place!r} in {Path.cwd()} or in this environment.")
    return Source(file=Path(spec.origin), module=place, function=function)


def source_of(function: Function) -> Source | None:
    """Where another process can import this function. None for a lambda, or one in a notebook or script."""
    module = sys.modules.get(getattr(function, "__module__", ""))
    name, file = getattr(function, "__qualname__", ""), Path(getattr(module, "__file__", None) or "")
    if module is None or module.__name__ == "__main__" or getattr(module, name, None) is not function:
        return None
    stem = file.parent if file.stem == "__init__" else file.with_name(file.stem) if file.name else file
    parts = tuple(module.__name__.split("."))
    if file.suffix != ".py" or not file.is_file() or stem.parts[-len(parts) :] != parts:
        return None
    try:
        on_disk = compile(file.read_bytes(), file, "exec").co_consts
    except SyntaxError:
        return None
    if getattr(inspect.unwrap(function), "__code__", module) not in on_disk:  # edited since its import
        return None
    return Source(file=file.absolute(), module=module.__name__, function=name)


def _imports(file: Path, root: Path) -> Iterator[Path]:
    try:
        tree = ast.parse(file.read_bytes())
    except (SyntaxError, ValueError):  # running the file reports this
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from _module_files(root, alias.name)
        elif isinstance(node, ast.ImportFrom):
            start = file.parents[min(node.level, len(file.parents)) - 1] if node.level else root
            for alias in node.names:
                yield from _module_files(start, f"{node.module or ''}.{alias.name}")


def _module_files(folder: Path, module: str) -> Iterator[Path]:
    """The files that importing `module` from `folder` would run."""
    for part in filter(None, module.split(".")):
        folder /= part
        yield from filter(Path.is_file, (folder / "__init__.py", folder.with_suffix(".py")))
