"""What became of a job's launches, and of each process that met an error."""

from collections.abc import Sequence
from functools import cached_property
from typing import Literal

from faultbox.detect.dialects import is_within
from faultbox.detect.events.matching import Event
from faultbox.detect.timelines.course import END, STEPS_TO_RECOVER, Course
from faultbox.detect.timelines.log import Log, Remark
from faultbox.detect.timelines.writers import pid_of
from faultbox.model.kinds import Depth, kind_named

STEPS_OF_A_NEW_LAUNCH = 10  # Where nothing else shows that one began.
_CLOCK_REACH = 40  # Lines.

Fate = Literal[
    "died",  # Or hung: nothing shows that it got past this.
    "outlived",  # It went on, or its work was done, or the job was launched again.
    "cleaned up",  # Its launcher ended it, because of something else.
]


class Fates:
    def __init__(self, log: Log, course: Course, events: Sequence[Event], own_rank: int | None = None) -> None:
        self._log, self._course, self._events, self._own_rank = log, course, events, own_rank

    @property
    def failed(self) -> bool:
        return self._course.fails_after(self.last_launch) and not self._succeeded

    @cached_property
    def _succeeded(self) -> bool | None:
        """By its launchers' word, since anything last failed."""
        return self._course.launchers_succeeded(max((mark.position for mark in self._log.marks("fails")), default=-1))

    @property
    def ending(self) -> Literal["succeeded", "partly succeeded", "done", "unfinished", "unknown"]:
        if self._succeeded is not None:
            return "succeeded" if self._succeeded else "partly succeeded"
        if not self.failed and self._course.ends_with_its_work_done(self.last_launch):
            return "done"
        return "unfinished" if self._course.steps else "unknown"

    def of(self, event: Event) -> Fate:
        course = self._course
        if event.position < self.last_launch or self._succeeded:
            return "outlived"
        if self._is_clean_up(event):
            return "cleaned up"
        if event.severity != "fatal":
            return "outlived" if course.lives_after(event.position) or self._is_in_teardown(event) else "died"
        if event.outcome == "uncaught":
            # The other ranks run on until the launcher notices. If it never does, this was some helper process.
            went_on = not course.fails_after(event.position) and course.works_on_after(event.position)
            went_on = went_on and not self._ends_the_only_writer(event)
        elif kind_named(event.rule.kind).is_death and event.outcome is None:
            went_on = False  # Other ranks can log a few more steps after one has died.
        else:
            went_on = course.is_outlived(event.offset)
        return "outlived" if went_on or self._is_in_teardown(event) else "died"

    def is_unresolved(self, position: int) -> bool:
        return position >= self.last_launch and not self._succeeded and not self._course.works_on_after(position)

    def _ends_the_only_writer(self, event: Event) -> bool:
        """torch tags a traceback as the rank dies. What follows in the rank's own log had waited in a buffer."""
        return f"[rank{self._own_rank}]:" in self._log.line_at(event.offset).raw

    def _is_in_teardown(self, event: Event) -> bool:
        """Ranks that leave one by one see each other go."""
        done = self._course.work_done
        if not done or done[0].position > event.position or event.rule.kind not in ("peer-lost", "network-failure"):
            return False
        return self._course.ends_with_its_work_done(self.last_launch) and not self._launcher_fails_after(event.position)

    def _launcher_fails_after(self, position: int) -> bool:
        return any(mark.position > position for mark in self._log.marks("fails")[-1:])

    def _is_clean_up(self, event: Event) -> bool:
        if event.rule.kind not in ("rank-killed", "interrupted") or event.rule.root:
            return False
        if event.pid is not None and (self._log.line_at(event.offset).origin.source, event.pid) in self._killed:
            return True
        return event.rule.kind == "rank-killed" and event.outcome is None and self._first_sweep < event.position

    @cached_property
    def _killed(self) -> set[tuple[str, int] | None]:
        return set(map(pid_of, self._log.marks("cleans_up")))

    @cached_property
    def _first_sweep(self) -> int:
        return next((mark.position for mark in self._log.marks("cleans_up") if not mark.groups), END)

    @cached_property
    def last_launch(self) -> int:
        """Where the last launch of an appended log begins."""
        gaps = reversed(self._course.gaps_after_failures())
        return next((start for closing, end in gaps if (start := self._relaunch(closing, end)) is not None), -1)

    def _relaunch(self, closing: Remark, end: int) -> int | None:
        """Two nodes' logs, pasted one after the other, look much like two launches. So more than a start is needed."""
        log, source = self._log, closing.line.origin.source

        def between(marks: list[Remark]) -> list[Remark]:
            return [
                one
                for one in marks
                if closing.position < one.position < end and is_within(one.line.origin.source, source)
            ]

        steps = between(self._course.steps_between(closing.position, end))
        if not steps and log.order_at(end) - closing.line.order < 3:
            return None
        starts = between(log.marks("starts"))
        is_announced = bool(starts) or closing in log.marks("restarts")
        works = len(steps) >= (STEPS_TO_RECOVER if is_announced else STEPS_OF_A_NEW_LAUNCH)
        if not (starts or works):
            return None
        first = (starts or steps)[0]
        is_later = self._clock_says_later(closing, first)
        if is_later is False:
            return None
        goes_well = works and (is_later or not self._course.fails_after(first.position))
        return first.position if goes_well or self._own_failure > first.position else None

    @cached_property
    def _own_failure(self) -> int:
        """The last that no other node can have brought about."""
        fatal = (one for one in self._events if one.severity == "fatal" and one.rule.confidence != "low")
        own = (one for one in fatal if not one.rule.aftermath and kind_named(one.rule.kind).depth <= Depth.DEATH)
        return max((one.position for one in own if one.rule.kind != "interrupted"), default=-1)

    def _clock_says_later(self, early: Remark, late: Remark) -> bool | None:
        lines = self._log.in_order
        before = [
            line.time for line in lines[max(0, early.line.order - _CLOCK_REACH) : early.line.order + 1] if line.time
        ]
        after = [line.time for line in lines[late.line.order : late.line.order + _CLOCK_REACH] if line.time]
        return after[0] >= before[-1] if before and after else None
