"""Regression tests for rules: their own examples, and which rules nothing depends on."""

import io
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from faultbox.bundle.layout import is_bundle
from faultbox.detect.diagnosis import assemble, conclude, diagnose, read_evidence
from faultbox.detect.inputs import LOG_SUFFIXES
from faultbox.detect.job.failures import by_event, joined
from faultbox.detect.reading import Reading, examine_log
from faultbox.detect.rules.rule import Example, Rule
from faultbox.detect.rules.ruleset import RuleSet
from faultbox.detect.timelines.writers import Writer
from faultbox.model.evidence import NODE_FILE
from faultbox.model.findings import Diagnosis
from faultbox.plumbing.errors import InputError
from faultbox.plumbing.forked import forked_map
from faultbox.plumbing.grouping import grouped

_LOG_SUFFIXES = (*LOG_SUFFIXES, ".zip")
_CASES_FOR_A_PROCESS = 8


class ExampleOutcome(NamedTuple):
    rule: str
    name: str  # Such as `match 2`.
    log: str
    failure: str | None


class Coverage(NamedTuple):
    rule: str
    cases: list[str]  # Those whose diagnosis changes without the rule.
    examples: int  # How many of its own examples do.


def run_examples(rule: Rule, rules: RuleSet) -> Iterator[ExampleOutcome]:
    """Each example goes through the whole reader, with all rules on, as a log would."""
    if not rule.examples.match:
        yield ExampleOutcome(rule.id, "match", "", "the rule has no example that must match")
    for number, example in enumerate(_matching(rule), 1):
        yield ExampleOutcome(rule.id, f"match {number}", example.log, _shortfall(rule, example, rules))
    for number, log in enumerate(rule.examples.no_match, 1):
        fired = any(failure.finding.rule == rule.id for failure in _read(log, rules).failures)
        yield ExampleOutcome(rule.id, f"no_match {number}", log, "the rule matched" if fired else None)


def coverage(paths: Sequence[Path], rules: RuleSet) -> list[Coverage]:
    """Turn each rule off in turn, and see which results change."""

    def needed_by(case: Path) -> set[str]:
        evidence = read_evidence([case], rules)
        found = {one.finding.rule for job in evidence.jobs for launch in job for one in launch.failures}
        before = _result(conclude(evidence, rules))  # A rule that found nothing cannot have mattered.
        return {one for one in found.intersection(rules.ids) if _result(diagnose([case], rules.without(one))) != before}

    cases = [case for path in paths for case in _cases(path)]
    needs = zip(cases, forked_map(needed_by, cases, _CASES_FOR_A_PROCESS), strict=True)
    changed = grouped((rule_id, case.as_posix()) for case, needed in needs for rule_id in needed)
    examples = {rule.spec.id: _examples_that_need(rule.spec, rules) for rule in rules}
    return [Coverage(rule_id, changed.get(rule_id, []), examples.get(rule_id, 0)) for rule_id in rules.ids]


def _matching(rule: Rule) -> list[Example]:
    return [Example(example) if isinstance(example, str) else example for example in rule.examples.match]


def _read(log: str, rules: RuleSet) -> Reading:
    return examine_log(io.BytesIO(f"{log}\n".encode(errors="replace")), "example", rules, Writer())


def _shortfall(rule: Rule, example: Example, rules: RuleSet) -> str | None:
    failures = _read(example.log, rules).failures
    if not (events := by_event(one for one in failures if one.finding.rule == rule.id)):
        others = ", ".join(dict.fromkeys(one.finding.rule for one in failures))
        return f"the rule did not match; these did: {others}" if others else "the rule did not match"
    own = joined(events[0])
    if any(str(own.facts.get(name)) != str(value) for name, value in example.facts.items()):
        return f"expected the facts {example.facts}, found {own.facts}"
    if example.ranks is not None and sorted(example.ranks) != own.ranks:
        return f"expected the ranks {example.ranks}, found {own.ranks}"
    return None


def _examples_that_need(rule: Rule, rules: RuleSet) -> int:
    def result(log: str, rules: RuleSet) -> list[object]:
        return _result(conclude(assemble([[]], [_read(log, rules)], {}), rules))

    others = rules.without(rule.id)
    return sum(result(example.log, rules) != result(example.log, others) for example in _matching(rule))


def _result(diagnosis: Diagnosis) -> list[object]:
    """What a scenario's `expect` could notice, short of the rule's own id."""
    return [(f.kind, f.role, f.confidence, f.ranks, f.nodes, f.facts) for f in diagnosis.findings]


def _cases(path: Path) -> list[Path]:
    """Each bundle, evidence folder and loose log under `path` is one job."""
    cases = [path] if path.is_file() else list(_jobs_in(path)) if path.is_dir() else []
    if not cases:
        raise InputError(f"{path}: no bundles, evidence folders or logs ({', '.join(_LOG_SUFFIXES)}) here")
    return cases


def _jobs_in(folder: Path) -> Iterator[Path]:
    if is_bundle(folder) or folder.name == "evidence" or any(folder.glob(f"*/{NODE_FILE}")):
        yield folder
        return
    for entry in sorted(folder.iterdir()):
        if entry.is_dir() and not entry.is_symlink():
            yield from _jobs_in(entry)
        elif entry.is_file() and entry.suffix in _LOG_SUFFIXES and entry.stat().st_size:
            yield entry
