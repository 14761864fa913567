"""Change what this process can import. The interpreter, not this file, raises the errors that follow."""

from __future__ import annotations

import ctypes
import importlib.util
import os
import sys
from functools import partial
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, Mapping

from ..messages import HookPlan
from . import link
from .after_import import Announcer, after_import, find_with


def apply(plan: HookPlan) -> None:
    stubs, edits = plan.stubs, plan.imports
    libraries = {edit["module"]: os.path.join(plan.folder, edit["file"]) for edit in edits if "file" in edit}
    if stubs or libraries:
        sys.meta_path[:] = [Announcer, _Substitutes(stubs, libraries), *_other_finders()]
    for module, names in stubs.items():
        after_import(module, partial(_define, names))
    for edit in edits:
        if "symbol" in edit:
            after_import(edit["module"], partial(_remove_symbol, edit["module"], edit["symbol"]))
        elif "file" not in edit:
            _hide(edit["module"])


def _other_finders() -> list[Any]:
    return [finder for finder in sys.meta_path if finder is not Announcer]


class _Substitutes:
    """Serves stub modules, their parent packages, and compiled modules that stand in for the job's own."""

    def __init__(self, stubs: Mapping[str, list[str]], libraries: dict[str, str]) -> None:
        self._libraries, self._real_finders = libraries, _other_finders()
        self._stubs = {name.rsplit(".", depth)[0] for name in stubs for depth in range(name.count(".") + 1)}

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name in self._libraries:
            try:
                ctypes.CDLL(self._libraries[name], os.RTLD_NOW)
            except OSError as error:
                link.report("library-refused", module=name, reason=str(error))
            return importlib.util.spec_from_file_location(name, self._libraries[name])
        if name not in self._stubs:
            return None
        # torch itself, and what it imports, must stay real. There a stub only adds its names.
        stays_real = name.partition(".")[0] == "torch" or _imported_by_torch()
        real = find_with(self._real_finders, name, path) if stays_real else None
        return real or ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        pass


def _imported_by_torch() -> bool:
    frame: Any = sys._getframe()
    while frame is not None:
        if frame.f_code.co_name == "<module>" and frame.f_globals.get("__name__", "").partition(".")[0] == "torch":
            return True
        frame = frame.f_back
    return False


def _define(names: list[str], module: ModuleType) -> None:
    for name in names:
        if not hasattr(module, name):
            setattr(module, name, type(name, (), {"__module__": module.__name__}))


def _remove_symbol(name: str, symbol: str, module: ModuleType) -> None:
    submodule = f"{name}.{symbol}"
    is_submodule = hasattr(module, "__path__") and importlib.util.find_spec(submodule) is not None
    if not is_submodule and not hasattr(module, symbol):
        link.report("symbol-was-absent", module=name, symbol=symbol)
        return
    if is_submodule:
        _hide(submodule)
    vars(module).pop(symbol, None)
    if isinstance(vars(module).get("__all__"), (list, tuple)):
        vars(module)["__all__"] = [exported for exported in module.__all__ if exported != symbol]
    if hasattr(module, symbol):
        _refuse_lazy_lookup(module, symbol)
    if not hasattr(module, symbol):
        link.report("symbol-removed", module=name, symbol=symbol)


def _refuse_lazy_lookup(module: ModuleType, symbol: str) -> None:
    """For a module whose `__getattr__` would make the name again: ask an empty module for it instead."""
    kind, empty = type(module), ModuleType(module.__name__)

    def lookup(method: str) -> Any:
        original = getattr(kind, method)
        return lambda self, name: getattr(empty, name) if name == symbol else original(self, name)

    methods = {method: lookup(method) for method in ("__getattribute__", "__getattr__") if hasattr(kind, method)}
    module.__class__ = type(kind.__name__, (kind,), methods)


def _hide(name: str) -> None:
    for loaded in [module for module in sys.modules if module == name or module.startswith(name + ".")]:
        del sys.modules[loaded]
    sys.meta_path[:] = [Announcer, *(_Blind(finder, name) for finder in _other_finders())]


class _Blind:
    """A finder that no longer finds one module."""

    def __init__(self, finder: Any, hidden: str) -> None:
        self._finder, self._hidden = finder, hidden

    def __getattr__(self, name: str) -> Any:
        return getattr(self._finder, name)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        spec = self._finder.find_spec(name, path, target) if hasattr(self._finder, "find_spec") else None
        if spec is None or name != self._hidden:
            return spec
        link.report("module-hidden", module=name)
        return None
