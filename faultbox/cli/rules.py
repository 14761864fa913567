"""`faultbox rules`: list, show and test the rules."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from faultbox.cli.options import Format, FormatOption, JunitOption, RulesOption, emit_json
from faultbox.plumbing.text import printable

app = typer.Typer(help="List, show and test the detectors' rules.", no_args_is_help=True, rich_markup_mode=None)


@app.command("list")
def list_rules(output: FormatOption = Format.text, rules: RulesOption = None) -> None:
    """List the rules, with the kind of finding that each gives."""
    from faultbox.detect import load_rules

    loaded = load_rules(rules or ())
    listed = [(one.spec.kind, one.spec.id, str(one.spec.severity), str(one.spec.confidence)) for one in loaded]
    listed += [(rule.kind, id, "coded", "varies") for id, (rule, _) in loaded.coded.items()]
    rows = [{"id": id, "kind": kind, "severity": how, "confidence": sure} for kind, id, how, sure in sorted(listed)]
    if output is Format.json:
        emit_json({"version": 1, "rules": rows})
    else:
        _print_columns([["RULE", "KIND", "SEVERITY", "CONFIDENCE"], *(list(row.values()) for row in rows)])


@app.command()
def show(rule_id: Annotated[str, typer.Argument(metavar="RULE")], rules: RulesOption = None) -> None:
    """Print a rule as a rule file, ready to edit and pass to --rules."""
    import msgspec
    import yaml

    from faultbox.detect import load_rules
    from faultbox.detect.rules.rule import RuleFile

    loaded = load_rules(rules or ())
    if rule_id in loaded.coded:
        coded, module = loaded.coded[rule_id]
        print(f"# This rule is code, in {module}. To turn it off: `disable: [{rule_id}]`.")
        print(
            yaml.safe_dump({"id": rule_id, "kind": coded.kind, "advice": coded.advice}, sort_keys=False, width=120),
            end="",
        )
        return
    rule = loaded[rule_id]
    document = msgspec.to_builtins(RuleFile(rules=[rule.spec]))
    del document["disable"]
    print(printable(f"# {rule.path}:{rule.line}"))
    is_utf8 = sys.stdout.encoding.lower() == "utf-8"  # If not, YAML's own escapes keep the file's meaning.
    print(printable(yaml.safe_dump(document, sort_keys=False, allow_unicode=is_utf8, width=120)), end="")


@app.command()
def test(output: FormatOption = Format.text, rules: RulesOption = None, junit: JunitOption = None) -> None:
    """Run every rule's examples. Exits 1 if one fails."""
    from faultbox.detect import load_rules
    from faultbox.detect.rules.checks import run_examples
    from faultbox.detect.rules.ruleset import BUILTIN
    from faultbox.privacy.masking import for_reader
    from faultbox.report.junit import JunitCase, write_junit

    loaded = load_rules(rules or ())
    outcomes = [outcome for rule in loaded for outcome in run_examples(rule.spec, loaded)]
    failures = [outcome for outcome in outcomes if outcome.failure]
    if junit:
        cases = [
            JunitCase(
                f"{o.rule}: {o.name}", outcome="fail" if o.failure else "pass", message=o.failure or "", details=o.log
            )
            for o in outcomes
        ]
        write_junit(junit, "faultbox rules", cases)
    if output is Format.json:
        emit_json({"version": 1, "examples": [outcome._asdict() for outcome in outcomes]})
    else:
        for failure in failures:
            rule = loaded[failure.rule]
            print(for_reader(f"{rule.path}:{rule.line}: {failure.rule}, {failure.name}: {failure.failure}"))
            print(for_reader("".join(f"    {line}\n" for line in failure.log.splitlines())), end="")
        own = sum(loaded[outcome.rule].path.parent != BUILTIN for outcome in outcomes)
        yours = f" ({own} are of your rules)" if rules else ""
        print(f"{len(outcomes) - len(failures)} examples passed, {len(failures)} failed{yours}")
    raise typer.Exit(1 if failures else 0)


@app.command()
def coverage(
    paths: Annotated[
        list[Path] | None, typer.Argument(metavar="[PATH]...", help="Folders of bundles, evidence or logs.")
    ] = None,
    output: FormatOption = Format.text,
    rules: RulesOption = None,
) -> None:
    """Turn each rule off in turn. Exits 1 if no bundle or log depends on one: of yours, if you give --rules."""
    from faultbox.detect import load_rules
    from faultbox.detect.rules import checks
    from faultbox.detect.rules.ruleset import BUILTIN

    loaded = load_rules(rules or ())
    results = checks.coverage(paths or (), loaded)
    judged = {rule.spec.id for rule in loaded if rule.path.parent != BUILTIN} if rules else set(loaded.ids)
    unneeded = [result.rule for result in results if result.rule in judged and not result.cases]
    if output is Format.json:
        emit_json({"version": 1, "rules": [result._asdict() for result in results], "unneeded": unneeded})
    else:
        rows = [[result.rule, str(len(result.cases)), str(result.examples)] for result in results]
        _print_columns([["RULE", "CASES", "EXAMPLES"], *rows])
        print(f"\n{len(judged) - len(unneeded)} of {len(judged)} rules change the result of some bundle or log.")
        if unneeded:
            print(f"None depends on: {', '.join(unneeded)}")
    raise typer.Exit(1 if unneeded else 0)


def _print_columns(rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
