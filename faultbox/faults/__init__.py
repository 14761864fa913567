"""The faults. Each is one file in this folder, or a class that another package offers as an entry point.

To write one, subclass `Fault`, `MidRunFault` or `RankFault`: see docs/architecture.md.
"""

import importlib
import pkgutil
from functools import cache
from importlib.metadata import entry_points

from faultbox.faults.base import Fault, MidRunFault, RankFault
from faultbox.faults.drawing import Dice, Keys, NotDrawn, Traces, WayBack, require
from faultbox.faults.known_job import KnownJob
from faultbox.faults.setup import Setup
from faultbox.faults.stage import NotFired, Stage
from faultbox.model.needs import Need
from faultbox.plumbing.errors import InputError

__all__ = [
    "Dice",
    "Fault",
    "Keys",
    "KnownJob",
    "MidRunFault",
    "Need",
    "NotDrawn",
    "NotFired",
    "RankFault",
    "Setup",
    "Stage",
    "Traces",
    "WayBack",
    "fault_types",
    "require",
]


@cache
def fault_types() -> dict[str, type[Fault]]:
    """Every fault class by its YAML `type`."""
    modules = [importlib.import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__)]
    classes = [value for module in modules for value in vars(module).values() if _is_fault_type(value)]
    for entry in entry_points(group="faultbox.faults"):
        try:
            classes.append(entry.load())
        except Exception as error:
            raise InputError(f"the fault plugin {entry.value} does not load: {error!r}") from None
        if not _is_fault_type(classes[-1]):
            raise InputError(f"the fault plugin {entry.value} is not a subclass of Fault with a `tag`")
    return dict(sorted({fault.type(): fault for fault in classes}.items()))


def _is_fault_type(value: object) -> bool:
    # msgspec tags a class with its own name unless told otherwise, and so it is with the bases.
    return isinstance(value, type) and issubclass(value, Fault) and value.type() != value.__name__
