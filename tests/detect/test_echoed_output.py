"""A job that pipes its ranks through `tee` has their lines in the launcher's log as well as in their own."""

import shutil
from pathlib import Path

import pytest

from faultbox import detect

BUNDLES = sorted(path.parent for path in (Path(__file__).parents[1] / "fixtures/bundles").rglob("evidence"))


def causes(evidence):
    return [(cause.kind, cause.ranks) for cause in detect.diagnose([evidence]).causes]


@pytest.mark.large
@pytest.mark.parametrize("bundle", BUNDLES, ids=lambda bundle: bundle.name)
def test_the_causes_are_the_same(bundle, tmp_path):
    evidence = shutil.copytree(bundle / "evidence", tmp_path / "evidence")
    for log in evidence.glob("*/launcher.log"):
        echoed = b"".join(own.read_bytes() for own in sorted(log.parent.glob("rank*.log")))
        log.write_bytes(echoed + log.read_bytes())
    assert causes(evidence) == causes(bundle / "evidence")
