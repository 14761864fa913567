"""A diagnosis for the terminal: the cause, the culprit, the quoted line and the next step."""

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from faultbox.model.findings import Diagnosis, Finding
from faultbox.plumbing.text import numbered
from faultbox.privacy.masking import for_reader

MAX_HOSTS = 4
QUOTES_SHOWN = 3

_COLOURS = {"cause": "bold red", "consequence": "magenta", "warning": "yellow"}
_NO_CAUSE = {
    "healthy": ("healthy", "bold green", "The job ended well."),
    "inconclusive": (
        "inconclusive",
        "bold yellow",
        "No cause was found, and nothing shows that the job ended well. "
        "If it hangs or fails, run it under `faultbox watch`, which collects each rank's stack and collectives.",
    ),
}


def finding_lines(finding: Finding) -> list[Text]:
    """A headline, then lines indented by two spaces. Only a cause is given in full."""
    is_cause = finding.role == "cause"
    headline = Text.assemble((f"{finding.role}: ", _COLOURS[finding.role]), (for_reader(finding.kind), "bold"))
    if culprit := _culprit(finding):
        headline.append(f" on {for_reader(culprit)}")
    notes = [f"{finding.confidence} confidence" if is_cause else "", f"rule {finding.rule}" if finding.rule else ""]
    if any(notes):
        headline.append(f" ({for_reader(', '.join(filter(None, notes)))})", "dim")

    lines = [headline]
    if finding.summary:
        lines.append(_detail(finding.summary))
    if is_cause and (location := str(finding.facts.get("location", ""))) not in finding.summary:
        lines.append(_detail(location, "in your code: "))
    if is_cause and finding.waiting_ranks:
        lines.append(_detail(numbered("rank", finding.waiting_ranks), "waiting: "))
    for quote in finding.evidence[: QUOTES_SHOWN if is_cause else 1]:
        place = f"{quote.file}:{quote.line}" if quote.line else quote.file
        lines.append(_detail(quote.text, f"{place}: ", "cyan"))
    if is_cause and finding.advice:
        lines.append(_detail(finding.advice, "next: ", "green"))
    return lines


def print_diagnosis(diagnosis: Diagnosis, console: Console) -> None:
    blocks = [finding_lines(finding) for finding in diagnosis.findings]
    if diagnosis.status in _NO_CAUSE:
        word, style, meaning = _NO_CAUSE[diagnosis.status]
        blocks.insert(0, [Text.assemble((f"{word}: ", style), meaning)])
    if diagnosis.problems:
        blocks.append([Text.assemble(("not read: ", "yellow"), for_reader(problem)) for problem in diagnosis.problems])
    for index, (headline, *details) in enumerate(blocks):
        if index:
            console.print()
        console.print(headline, soft_wrap=True)
        for line in details:
            if console.is_terminal and line.plain.startswith("  "):
                console.print(Padding(line[2:], (0, 0, 0, 2), expand=False))
            else:  # A pipe gets whole lines, for grep.
                console.print(line, soft_wrap=True)


def _detail(text: str, label: str = "", style: str = "bold") -> Text:
    return Text.assemble("  ", (for_reader(label), style), for_reader(text))


def _culprit(finding: Finding) -> str:
    hosts = ", ".join(finding.hosts[:MAX_HOSTS]) + (", ..." if len(finding.hosts) > MAX_HOSTS else "")
    where = hosts or (numbered("node", finding.nodes) if finding.nodes else "")
    if not finding.ranks:
        return where
    return numbered("rank", finding.ranks) + (f", {where}" if where else "")
