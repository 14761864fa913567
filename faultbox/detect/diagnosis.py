"""One answer from all the evidence: logs, dumps, node records and plugins."""

import sys
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from pathlib import Path
from typing import IO

from faultbox.detect.conclusion import conclude
from faultbox.detect.inputs import STDIN, Inputs, gather
from faultbox.detect.launches import launches, with_earlier_causes
from faultbox.detect.one_job import drop, in_recorded_folders, keep_one_job, outline_of
from faultbox.detect.plugins import run_plugins
from faultbox.detect.reading import Reading, examine_log
from faultbox.detect.records.exports import NotALog
from faultbox.detect.rules.ruleset import RuleSet, load_rules
from faultbox.detect.timelines.writers import Writer, writer_from_name
from faultbox.model.evidence import NODE_FILE, Node
from faultbox.model.findings import Diagnosis, Finding
from faultbox.model.pods import POD_FILE, Pod
from faultbox.plumbing.compressed import is_cut, open_plain
from faultbox.plumbing.errors import InputError


def diagnose(paths: Sequence[Path], rules: RuleSet | None = None) -> Diagnosis:
    """Diagnose one job from its logs, dumps, evidence folders or archives. `Path("-")` is standard input.

    A file that cannot be read is named in `problems`. If none can be, that is an InputError.
    """
    rules = rules or load_rules()
    with ExitStack() as cleanup:
        return with_earlier_causes([_diagnose_launch(one, paths, rules) for one in launches(gather(paths, cleanup))])


def _diagnose_launch(inputs: Inputs, paths: Sequence[Path], rules: RuleSet) -> Diagnosis:
    readings, findings = examine(inputs, rules)
    usable_dumps = set(map(inputs.label, inputs.dumps)) - {problem.partition(": ")[0] for problem in inputs.problems}
    if not (readings or findings or inputs.has_records or usable_dumps):
        nothing = f"{', '.join(map(str, paths))}: holds no logs, dumps or evidence"
        raise InputError("\n".join(inputs.problems) or nothing)
    added, problems = run_plugins(inputs.roots)
    nodes, pods = list(inputs.nodes.values()), list(inputs.pods.values())
    diagnosis = conclude(readings, rules, [*findings, *added], nodes, pods)
    if pods and not nodes and diagnosis.status == "inconclusive":
        from faultbox.detect.state import unexplained_exits

        exits = unexplained_exits(_pods_by_file(inputs))
        diagnosis = conclude(readings, rules, [*findings, *added, *exits], nodes, pods)
    diagnosis.problems = inputs.problems + problems
    if diagnosis.status == "inconclusive":
        failed = (pod for pod in pods if pod.phase == "Failed")
        diagnosis.problems += [f"pod {pod.name} failed, and its log does not say why: {pod.account}" for pod in failed]
    return diagnosis


def _pods_by_file(inputs: Inputs) -> dict[str, Pod]:
    return {inputs.label(path): pod for path, pod in inputs.pods.items()}


def examine(inputs: Inputs, rules: RuleSet) -> tuple[list[Reading], list[Finding]]:
    """What the logs and the other evidence of one job show. Other jobs' files are named in `inputs.problems`."""
    readings = read_logs(inputs, rules)
    keep_one_job(inputs, readings)
    findings = _examine_state(inputs, readings)
    return [readings[path] for path in inputs.logs if path in readings], findings


def _examine_state(inputs: Inputs, every_reading: Mapping[Path, Reading]) -> list[Finding]:
    readings = {path: every_reading[path] for path in inputs.logs if path in every_reading}
    reports = {path: reading.ras for path, reading in readings.items() if reading.ras}
    if not (inputs.has_records or inputs.dumps or reports):
        return []
    from faultbox.detect import state

    recorded = in_recorded_folders(inputs)
    outside = outline_of(readings[path] for path in sorted(readings.keys() - recorded))
    try:
        log = outline_of(readings.values())
        findings, problems = state.examine(inputs.nodes, inputs.dumps, inputs.label, reports, log, outside)
    except state.OtherJobsRecords as reason:
        drop(inputs, recorded, str(reason))
        return _examine_state(inputs, readings)
    inputs.problems += problems
    return findings + state.judge_pods(_pods_by_file(inputs))


def read_logs(inputs: Inputs, rules: RuleSet) -> dict[Path, Reading]:
    readings = {}
    for path in inputs.logs:
        name, node = inputs.label(path), inputs.nodes.get(path.parent / NODE_FILE)
        pod = inputs.pods.get(path.parent / POD_FILE)
        try:
            if path not in inputs.named and path.stat().st_size == 0:
                continue  # Most ranks of a job print nothing.
            with _open(path) as stream:
                reading = examine_log(stream, name, rules, _owner(path, name, node, pod), node)
                if is_cut(stream):
                    inputs.problems.append(f"{name}: it is cut short, and was read as far as it goes")
            if damage := reading.ras and reading.ras.damage:
                inputs.problems.append(f"{name}: {damage}")
            if not (damage and reading.is_only_a_report and not reading.candidates):
                readings[path] = reading
        except (NotALog, OSError) as error:
            inputs.problems.append(f"{name}: {getattr(error, 'strerror', None) or error}")
    return readings


def _open(path: Path) -> AbstractContextManager[IO[bytes]]:
    return nullcontext(sys.stdin.buffer) if path == STDIN else open_plain(path)


def _owner(path: Path, name: str, node: Node | None, pod: Pod | None) -> Writer:
    if node is None and pod is not None:
        rank = writer_from_name(path.name).rank if pod.rank is None else pod.rank
        return Writer(rank, node=pod.node, host=pod.name)
    if node is None:
        return writer_from_name(name)
    life = next((life for life in node.ranks if life.log == path.name), None)
    if life is None:
        return Writer(node=node.node, host=node.host)
    return Writer(life.rank, life.local_rank, node.node, node.host)
