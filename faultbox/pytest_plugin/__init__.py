"""Collect scenario files and bundles as tests, where the user asks for it.

pytest loads this file in every project that has faultbox installed, so it declares the options and imports nothing.
"""

from __future__ import annotations

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini("faultbox_paths", "Files and folders that hold faultbox scenarios and bundles.", type="paths")
    add = parser.getgroup("faultbox").addoption
    add("--faultbox", action="store_true", help="Collect the scenarios and bundles in the paths given.")
    add("--faultbox-out", metavar="DIR", help="Where bundles go. Default: faultbox-results/pytest in the rootdir.")
    add("--faultbox-runtime", metavar="NAME", default="auto", help="What a node is, as for `faultbox run`.")
    add(
        "--faultbox-backend",
        choices=("auto", "nccl", "gloo"),
        default="auto",
        help="Decides for scenarios that say `auto`.",
    )
    add("--faultbox-rules", metavar="DIR", action="append", default=[], help="Add these rules to the built-in ones.")
    add("--faultbox-detector", metavar="COMMAND", help="Judge this detector instead of the built-in ones.")
    add("--faultbox-labels", metavar="FILE", help="YAML that maps that detector's labels to kinds.")
    add("--faultbox-match", choices=("all", "kind", "culprit"), default="all", help="What a verdict compares.")
    add("--faultbox-evidence", choices=("all", "logs", "merged-log"), default="all", help="What detectors are given.")
    add("--faultbox-strict", action="store_true", help="A scenario that cannot run here is an error, not a skip.")


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("faultbox") or config.getini("faultbox_paths"):
        from faultbox.pytest_plugin.hooks import Hooks

        config.addinivalue_line("markers", "faultbox: a faultbox scenario or bundle")
        config.pluginmanager.register(Hooks(config), "faultbox-hooks")
