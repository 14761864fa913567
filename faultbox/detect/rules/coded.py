"""Rules that are written in Python, since they compare ranks or read dumps. `coded.yaml` has their words."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

from msgspec import Struct

from faultbox.detect.rules.rule import Basis, Severity
from faultbox.plumbing import yamlfile


class CodedRule(Struct, forbid_unknown_fields=True):
    kind: str
    advice: str
    basis: Basis = "recorded"  # Unless the code says otherwise of a finding.
    severity: Severity = "fatal"


@cache
def coded_rules() -> Mapping[str, tuple[CodedRule, str]]:
    """By id, each with the name of its module."""
    document = yamlfile.load(Path(__file__).with_suffix(".yaml"))
    modules = document.convert(document.data, dict[str, dict[str, CodedRule]])
    return {id: (rule, f"faultbox.detect.{module}") for module, rules in modules.items() for id, rule in rules.items()}
