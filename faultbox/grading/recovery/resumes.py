"""From which step each attempt went on, and which of its steps the job kept."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from faultbox.model.recovery import Step, Stretch, Training
from faultbox.node.protocol import Part

# Each tells steps apart that the ones before it cannot.
_CLUES = (Part.PARAMETERS, Part.OPTIMIZER, Part.SCHEDULE, Part.RATES, Part.DATA, Part.LOSS)


class CannotTell(Exception):
    """Nothing shows from which step an attempt went on. The message says why."""


@dataclass
class Resume:
    """One attempt that took steps."""

    start: int
    steps: list[Step]
    past: list[Step]  # The job's steps as they stood before this attempt. Those from `start` on are done again.
    stretch: Stretch

    @property
    def kept(self) -> list[Step]:
        return self.steps[: self.stretch.kept - self.start]


@dataclass
class StepHistory:
    stretches: list[Stretch]
    resumes: list[Resume]
    kept: list[Step]


def follow_steps(training: Training) -> StepHistory:
    """Raises CannotTell."""
    history = StepHistory([], [], [])
    control = training.controls[0] if training.controls else []
    for number, steps in enumerate(training.attempts):
        steps = _without_rehearsals(steps) if number else steps
        if history.kept and steps and not steps[0].is_complete:
            steps = []  # Some ranks died before their first step, so nothing of it can be compared or has been saved.
        start = _resumed_from(steps[0], history.kept, control) if steps and history.kept else len(history.kept)
        for earlier in history.stretches:
            earlier.kept = max(earlier.resumed_from, min(earlier.kept, start))
        if steps and history.resumes and start > (last := history.resumes[-1].stretch).reached:
            last.reached = last.kept = start  # From a step that only some ranks had taken.
        reached = start + sum(step.is_complete for step in steps)
        faults = [one.fault for one in training.disturbances if one.attempt == number]
        history.stretches.append(Stretch(resumed_from=start, reached=reached, kept=reached, faults=faults))
        if steps:
            history.resumes.append(Resume(start, steps, history.kept, history.stretches[-1]))
        history.kept = history.kept[:start] + steps
    return history


def _without_rehearsals(steps: list[Step]) -> list[Step]:
    """A job may take steps that change nothing before it loads its checkpoint, as to warm up its compiler."""
    for count, (step, following) in enumerate(pairwise(steps), 1):
        if step.before != step.after:
            break
        if following.before != step.after:
            return steps[count:]
    return steps


def _resumed_from(first: Step, past: Sequence[Step], control: Sequence[Step]) -> int:
    """The number of steps after which the job had stood as this one found it."""
    every = fitting = list(range(len(past) + 1))
    clues = [
        [done for done in every if first.merged(part) in _as_it_stood(part, done, past, control)] for part in _CLUES
    ]
    # A part that was not restored is as it was at the start, so one that has moved on says more.
    for clue in sorted(filter(None, clues), key=lambda clue: clue[0] == 0):
        fitting = sorted(set(fitting) & set(clue)) or fitting
        if len(fitting) == 1:
            return fitting[0]
    if len(fitting) == len(every) and first.before not in {step.before for step in past}:
        raise CannotTell("neither its parameters nor its data were those of any earlier step; seed the job")
    raise CannotTell(
        f"its parameters do not move, so steps {fitting[0]} to {fitting[-1]} all left it in the same state"
    )


def _as_it_stood(part: str, done: int, past: Sequence[Step], control: Sequence[Step]) -> set[str | None]:
    """By the next step's own account if there was one. The job may have changed its state between the two."""
    found = {steps[done].merged(part) for steps in (past, control) if done < len(steps)}
    if done == len(past) and part in past[-1].state.left:
        found.add(past[-1].state.left[part].merged)
    return found - {None}


def downtime(training: Training) -> float:
    """The time between any two steps that a restart or a fault came between."""
    first_fault = min((one.start for one in training.disturbances), default=float("inf"))
    steps = [(number, step.at) for number, steps in enumerate(training.attempts) for step in steps if step.is_complete]
    points = [(0, first_fault), *steps] if steps and first_fault < steps[0][1] else steps
    interrupted = sum(
        end - start
        for (attempt, start), (next_attempt, end) in pairwise(points)
        if attempt != next_attempt or any(one.start < end and start <= one.end for one in training.disturbances)
    )
    return max(0.0, interrupted - training.held_seconds)
