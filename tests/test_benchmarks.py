"""The benchmarks take too long to run here, but they must at least load."""

import pkgutil

import benchmarks
from benchmarks.__main__ import GROUPS


def test_make_bench_runs_every_benchmark():
    modules = (pkgutil.resolve_name(f"benchmarks.{one.name}") for one in pkgutil.iter_modules(benchmarks.__path__))
    assert {module for module in modules if hasattr(module, "run")} == set(GROUPS)
