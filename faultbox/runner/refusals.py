"""Why a fault may not fire: it would damage a file that outlives the run."""

from collections.abc import Iterable

from faultbox.faults import Fault, MidRunFault
from faultbox.faults.stage import Report
from faultbox.model.job import Job
from faultbox.node.protocol import LASTING_SAVE, points_of_save

_REMEDY = "have the job save by a relative path, or one made from `__file__`; `job.shared` makes a folder for all nodes"


def refusal(fault: Fault, job: Job, reports: Iterable[tuple[str, Report]], *, has_fired: bool) -> str | None:
    """Given what the ranks have reported so far. They report each such save, or copy of one, before they begin it."""
    if not isinstance(fault, MidRunFault) or not fault.waits_for_a_moment:
        return None
    for save in (report for effect, report in reports if effect == LASTING_SAVE):
        if fault.spoils_values:
            return f"it could put wrong numbers into {save.details['path']}, which outlives the run; {_REMEDY}"
        middle, end = points_of_save(save.details["number"])
        if save.details.get("is_copy"):
            would_strike = has_fired and fault.point == end
        else:
            would_strike = not has_fired and fault.point in (middle, end)
        if would_strike and fault.attempt in (None, save.attempt) and save.rank in fault.culprits(job):
            return f"it would damage {save.details['path']}, which outlives the run; {_REMEDY}"
    return None
