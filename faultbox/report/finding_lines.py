"""A diagnosis for the terminal: the cause, the culprit, the quoted line and the next step."""

from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from faultbox.model.findings import Account, Diagnosis, Finding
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


def finding_lines(finding: Finding, explain: bool = False) -> list[Text]:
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
        lines.append(detail("", finding.summary))
    if is_cause and (location := str(finding.facts.get("location", ""))) not in finding.summary:
        lines.append(detail("in your code", location))
    if is_cause and finding.waiting_ranks:
        lines.append(detail("waiting", numbered("rank", finding.waiting_ranks)))
    if is_cause and finding.silent_ranks:
        lines.append(detail("silent", numbered("rank", finding.silent_ranks)))
    if explain and finding.because:
        lines.append(detail("because", finding.because))
    for quote in finding.evidence[: QUOTES_SHOWN if is_cause else 1]:
        place = f"{quote.file}:{quote.line}" if quote.line else quote.file
        lines.append(detail(place, quote.text, "cyan"))
    if is_cause and finding.advice:
        lines.append(detail("next", finding.advice, "green"))
    if is_cause and finding.to_settle:
        lines.append(detail("would name the culprit", finding.to_settle, "green"))
    return lines


def explanation_lines(accounts: Sequence[Account]) -> list[Text]:
    """Each launch's processes, with what follows from a failure indented below it."""
    depths: list[int] = []
    lines, launches = [], max((one.launch for one in accounts), default=0)
    for index, account in enumerate(accounts):
        if not index or account.launch != accounts[index - 1].launch:
            title = f"launch {account.launch} of {launches}" if launches > 1 else "processes and links"
            lines.append(Text(f"{title}:", "bold"))
        depths.append(0 if account.follows is None else depths[account.follows] + 1)
        indent = "  " + "   " * max(depths[-1] - 1, 0) + "-> " * bool(depths[-1])
        line = Text.assemble(indent, (for_reader(account.who), "bold"))
        if account.kind and account.role:
            line.append(f" [{account.role}: {for_reader(account.kind)}]", _COLOURS[account.role])
        lines.append(line.append(f": {for_reader(account.record)}"))
        if account.link:
            lines.append(Text(" " * len(indent) + for_reader(account.link), "dim"))
    return lines


def print_diagnosis(diagnosis: Diagnosis, console: Console, explain: bool = False) -> None:
    blocks = [finding_lines(finding, explain) for finding in diagnosis.findings]
    if explain and diagnosis.explanation:
        blocks.append(explanation_lines(diagnosis.explanation))
    if diagnosis.status in _NO_CAUSE:
        word, style, meaning = _NO_CAUSE[diagnosis.status]
        blocks.insert(0, [Text.assemble((f"{word}: ", style), meaning)])
    if diagnosis.problems:
        blocks.append([Text.assemble(("not read: ", "yellow"), for_reader(problem)) for problem in diagnosis.problems])
    print_blocks(blocks, console)


def print_blocks(blocks: Iterable[Sequence[Text]], console: Console) -> None:
    for index, (headline, *details) in enumerate(blocks):
        if index:
            console.print()
        console.print(headline, soft_wrap=True)
        for line in details:
            if console.is_terminal and line.plain.startswith("  "):
                indent = len(line) - len(line.plain.lstrip(" "))
                console.print(Padding(line[indent:], (0, 0, 0, indent), expand=False))
            else:  # A pipe gets whole lines, for grep.
                console.print(line, soft_wrap=True)


def detail(label: str, text: str, style: str = "bold") -> Text:
    return Text.assemble("  ", (for_reader(label and f"{label}: "), style), for_reader(text))


def _culprit(finding: Finding) -> str:
    hosts = ", ".join(finding.hosts[:MAX_HOSTS]) + (", ..." if len(finding.hosts) > MAX_HOSTS else "")
    where = hosts or (numbered("node", finding.nodes) if finding.nodes else "")
    if not finding.ranks:
        return where
    return numbered("rank", finding.ranks) + (f", {where}" if where else "")
