"""Keeps Python's source files in the module, since an instance has no file system.

Without them only what was imported during the build would exist: no import inside a function, no codec,
no `datetime.strptime`, and no source line in a traceback. They cost an instance nothing until it reads one.
"""

import linecache
import os
import sys
import zlib
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import decode_source, spec_from_file_location
from typing import Any, NoReturn

# Where the compiler mounts each folder; see build.sh.
STANDARD, SDK, MODULE, PACKAGES = "/python", "/0", "/1", "/2"

# Large, and of no use without a terminal, a screen or processes.
USELESS = {
    f"{STANDARD}/{name}"
    for name in ("_pyrepl", "curses", "ensurepip", "idlelib", "pydoc_data", "test", "tkinter", "turtledemo")
}

_files: dict[str, bytes] = {}
_folders: set[str] = set()


class Loader(SourceFileLoader):
    def get_data(self, path: str) -> bytes:
        if path not in _files:
            raise FileNotFoundError(f"{path} is not in the module; read it at the top level, in the build")
        return zlib.decompress(_files[path])

    def path_stats(self, path: str) -> NoReturn:
        raise OSError("there is no bytecode cache")


class Finder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        stems = [f"{folder}/{name.rpartition('.')[2]}" for folder in (sys.path if path is None else path)]
        for stem in stems:
            for file in (f"{stem}/__init__.py", f"{stem}.py"):
                if file in _files:
                    return spec_from_file_location(name, file, loader=Loader(name, file))
        namespace = ModuleSpec(name, None)
        namespace.submodule_search_locations = [stem for stem in stems if stem in _folders]
        return namespace if namespace.submodule_search_locations else None


def _lines(filename: str, module_globals: Any = None) -> list[str]:
    if filename not in _files:
        return []
    return [f"{line}\n" for line in decode_source(zlib.decompress(_files[filename])).split("\n")]


def _is_importable(folder: str) -> bool:
    name = os.path.basename(folder)
    return name.isidentifier() and folder not in USELESS and not os.path.exists(f"{folder}/pyvenv.cfg")


def embed() -> None:
    """From here on, imports and tracebacks read these copies."""
    for root in (STANDARD, MODULE, PACKAGES):
        for folder, below, names in os.walk(root):
            below[:] = [name for name in below if _is_importable(f"{folder}/{name}")]
            _folders.add(folder)
            for path in (f"{folder}/{name}" for name in names if name.endswith(".py")):
                if os.path.isfile(path):
                    with open(path, "rb") as file:
                        _files[path] = zlib.compress(file.read())
    sys.meta_path[:] = [Finder() if finder is PathFinder else finder for finder in sys.meta_path]
    linecache.getlines = _lines
