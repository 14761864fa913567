"""A reproduction for the terminal: the report's cause, each scenario tried for it, and the answer."""

from collections.abc import Iterator

from rich.console import Console
from rich.text import Text

from faultbox.model.findings import Quote
from faultbox.privacy.masking import for_reader
from faultbox.report.finding_lines import detail, finding_lines, print_blocks
from faultbox.reproduce.answer import Reproduction, TriedScenario

_MATCHES = {
    "cause": ("same cause", "bold green"),
    "symptom": ("same symptom", "bold yellow"),
    "illustration": ("illustration", "bold yellow"),
    "none": ("no match", "bold red"),
}
_NOT_JUDGED = {"skip": ("skipped", "bold yellow"), "error": ("error", "bold red")}


def print_reproduction(reproduction: Reproduction, console: Console) -> None:
    shared = _shared_differences(reproduction.candidates)
    blocks = [list(_report_lines(reproduction))]
    blocks += [list(_candidate_lines(candidate, shared)) for candidate in reproduction.candidates]
    if shared:
        blocks.append([Text("in every scenario", "bold"), *(detail("differs", each) for each in shared)])
    blocks.append([Text.assemble(_answer(reproduction), ": ", for_reader(reproduction.summary))])
    sequel = {
        "ask the reporter for": reproduction.ask,
        "shrunk": reproduction.shrunk,
        "to paste": reproduction.markdown,
    }
    blocks[-1] += [detail(label, text, "green") for label, text in sequel.items() if text]
    print_blocks(filter(None, blocks), console)


def _report_lines(reproduction: Reproduction) -> Iterator[Text]:
    for cause in (finding for finding in reproduction.findings if finding.role == "cause"):
        yield from finding_lines(cause)
    if reproduction.read:
        yield detail("read", ", ".join(f"{reading.name} {reading.value}" for reading in reproduction.read))
    for problem in reproduction.problems:
        yield Text.assemble(("not read: ", "yellow"), for_reader(problem))


def _candidate_lines(candidate: TriedScenario, shared: list[str]) -> Iterator[Text]:
    result = candidate.result
    outcome = _NOT_JUDGED.get(result.verdict, _MATCHES[candidate.match]) if result else ("written", "bold")
    headline = Text.assemble(outcome, ": ", for_reader(candidate.scenario))
    if result and result.verdict != "skip":
        how = (result.runtime, result.stack)
        headline.append(f" ({', '.join(part for part in how if part)})", "dim")
    yield headline
    yield Text(f"  {for_reader(candidate.description)}")
    for pair in candidate.key_lines:
        yield _quoted("report", pair.report)
        yield _quoted("run", pair.run)
    yield from (detail("differs", each) for each in candidate.differences if each not in shared)
    if candidate.tell_apart:
        yield detail("tell it apart", candidate.tell_apart, "green")


def _shared_differences(candidates: list[TriedScenario]) -> list[str]:
    if len(candidates) < 2:
        return []
    return [each for each in candidates[0].differences if all(each in other.differences for other in candidates)]


def _answer(reproduction: Reproduction) -> tuple[str, str]:
    if reproduction.reproduced:
        return f"reproduced by {reproduction.match}", _MATCHES[reproduction.match][1]
    if reproduction.interrupted:
        return "no answer", "bold yellow"
    if reproduction.candidates and reproduction.candidates[0].result is None:
        return "scenarios written", "bold"
    return f"not reproduced{', only illustrated' * (reproduction.match == 'illustration')}", "bold red"


def _quoted(side: str, quote: Quote) -> Text:
    place = f"{quote.file}:{quote.line}" if quote.line else quote.file
    return Text.assemble((f"  {side:>6} | ", "cyan"), for_reader(quote.text), (f"  ({for_reader(place)})", "dim"))
