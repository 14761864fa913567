"""Break distributed PyTorch jobs on purpose, and check that the detectors name the cause.

The public API is the names in `__all__` here, and those in `faultbox.faults.__all__` for fault plugins. Every other
module is private. See docs/python.md.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "AnyOf",
    "Diagnosis",
    "Expectation",
    "Finding",
    "HarnessError",
    "InputError",
    "Quote",
    "Result",
    "Scenario",
    "diagnose",
    "load_scenario",
    "load_scenarios",
    "run",
]

if TYPE_CHECKING:
    from faultbox.api import diagnose, load_scenario, load_scenarios, run
    from faultbox.bundle.records import Result
    from faultbox.model.expectation import AnyOf, Expectation
    from faultbox.model.findings import Diagnosis, Finding, Quote
    from faultbox.plumbing.errors import HarnessError, InputError
    from faultbox.scenario import Scenario
else:
    # Loaded on first use: `faultbox --help` imports this file, and so does every pytest run beside an install.
    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        homes = ("plumbing.errors", "model.findings", "model.expectation", "api", "scenario")
        modules = (import_module(f"faultbox.{home}") for home in homes)
        return next(getattr(module, name) for module in modules if hasattr(module, name))

    def __dir__():
        return sorted({*globals(), *__all__})
