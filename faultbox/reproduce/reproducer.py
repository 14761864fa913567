"""From a report to scenario files, and from their results to an answer. Nothing here runs a job."""

from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

from msgspec.structs import replace

from faultbox.bundle.records import Result
from faultbox.plumbing.outputs import Ledger
from faultbox.reproduce import conclusion
from faultbox.reproduce.answer import Reproduction, TriedScenario
from faultbox.reproduce.draft import Draft
from faultbox.reproduce.fidelity import compare, planned_differences
from faultbox.reproduce.own_script import OwnScript
from faultbox.reproduce.recipes import drafts_for
from faultbox.reproduce.report_text import Source
from faultbox.reproduce.reported_case import ReportedCase, Unreproducible
from faultbox.reproduce.scenario_text import scenario_text
from faultbox.scenario import Scenario, load_scenarios

_NO_FAILURE = {
    "healthy": "The report shows a job that ended well, so there is nothing to reproduce.",
    "inconclusive": "The report shows no failure that faultbox recognises, so there is nothing to reproduce. "
    "If the job hangs, ask the reporter to run it under `faultbox watch`.",
}


class Reproducer:
    """The scenarios for a report's likeliest cause. There are none if nothing can bring it about."""

    def __init__(self, source: Source, out: Path, script: OwnScript | None = None, *, install: bool = False) -> None:
        self._out, self._script = out, script
        self._ledger = Ledger(out / ".faultbox-reproduce.json")
        self._recipes: list[Draft] = []
        self._drafts: list[Draft] = []
        diagnosis, self.private = source.diagnosis, source.private
        self.untried = Reproduction(findings=diagnosis.findings, problems=diagnosis.problems)
        if not (diagnosis.causes or script):
            self.untried.summary = _NO_FAILURE[diagnosis.status]
            return
        case = self._case = ReportedCase(source, installs=install)
        self.untried.read, self.untried.guess = case.readings(), case.cause.confidence == "low"
        self.untried.requirements = case.requirements if install else []
        self.untried.summary = conclusion.with_doubt("Nothing was run.", case.cause)
        try:
            self._recipes = drafts_for(case) if case.has_a_log else []
        except Unreproducible as error:
            if script is None:
                words = f"No fault can cause this {case.cause.kind}: {error}."
                self.untried.summary = conclusion.with_doubt(words, case.cause)
                self.untried.ask = conclusion.to_ask(case.cause)
        own = [script.unaided(case, out), *script.with_faults(self._recipes, out, None)] if script else []
        self._choose(own or self._recipes)

    def learn_from(self, script: OwnScript, unaided: Result) -> bool:
        """Choose again, by what the script did with no fault. True if its scenario now expects something else."""
        case, causes = self._case, [one for one in unaided.findings if one.role == "cause"]
        shows_it = any(map(case.is_shown_by, unaided.findings)) or not case.cause.kind
        tells_more = shows_it and unaided.verdict == "fail" and (case.shows_only_victims or not case.has_a_log)
        ended_well = unaided.verdict == "fail" and not causes
        faulty = script.with_faults(self._recipes, self._out, _made_by_every_rank(unaided)) if ended_well else []
        self._choose([script.unaided(case, self._out, causes if tells_more else ()), *faulty])
        return bool(self._drafts[0].found)

    def _choose(self, drafts: list[Draft]) -> None:
        self._drafts = drafts
        self.untried.candidates = [
            TriedScenario(
                scenario=str(self._out / f"{draft.name}.yaml"),
                description=draft.description,
                differences=planned_differences(draft),
                tell_apart=draft.tell_apart,
            )
            for draft in self._drafts
        ]

    def write(self, backend: str = "auto", *, insist_on_nccl: bool = True) -> list[Scenario]:
        """Write the files, and read them back as `faultbox run` would. An earlier report's are removed."""
        contents = {}
        for draft in self._drafts:
            contents[f"{draft.name}.yaml"] = scenario_text(draft, backend, insist_on_nccl=insist_on_nccl).encode()
            if draft.script:
                contents[draft.script] = (files("faultbox.reproduce") / "scripts" / draft.script).read_bytes()
        if contents:
            self._ledger.write(contents)
        return [scenario for each in self.untried.candidates for scenario in load_scenarios(Path(each.scenario))]

    def add_file(self, name: str, text: str) -> Path:
        return self._ledger.add(name, text.encode())

    def judge(self, index: int, result: Result) -> TriedScenario:
        """That candidate, with what a run of its scenario showed."""
        return compare(self._drafts[index], self.untried.candidates[index], result)

    def conclude(self, results: Sequence[Result]) -> Reproduction:
        """`results` are those of the scenarios that `write` returned, in that order."""
        candidates = [self.judge(index, result) for index, result in enumerate(results)]
        match, cause = conclusion.best_of(candidates).match, self._case.cause
        summary = conclusion.summary(self._case, candidates)
        summary += f" {conclusion.of_the_script(results[0])}".rstrip() if self._script else ""
        is_settled = match == "cause" and not self.untried.guess
        return replace(
            self.untried,
            reproduced=match in ("cause", "symptom"),
            match=match,
            summary=conclusion.with_doubt(summary, cause),
            ask="" if is_settled else conclusion.to_ask(cause, has_script=bool(self._script)),
            candidates=candidates,
        )


def _made_by_every_rank(result: Result) -> dict[str, int]:
    ranks = result.seen.values()
    return {name: min(calls.get(name, 0) for calls in ranks) for some in ranks for name in some}
