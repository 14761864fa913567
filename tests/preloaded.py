"""What the forks of `forked_command` find loaded. Only their server imports this."""

import contextlib
import gc
import io
import tempfile
from importlib import import_module
from pathlib import Path

from faultbox.cli import app
from faultbox.faults import fault_types
from faultbox.privacy import masking

_BUNDLE = str(Path(__file__).with_name("fixtures") / "bundles/invalid-ordinal")

for module in ("tests.forked_command", "faultbox.cli.live_status", "faultbox.pack", "faultbox.reproduce.try_scenarios"):
    import_module(module)
with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
    app(["replay", _BUNDLE], standalone_mode=False)
    app(["diagnose", _BUNDLE, f"--html={folder}/page.html"], standalone_mode=False)
    app(["run", "--help"], standalone_mode=False)
fault_types()
masking._known.cache_clear()  # A fork must find every secret for itself, also in its own environment.
gc.freeze()
