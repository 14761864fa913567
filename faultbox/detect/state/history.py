"""What a job's earlier steps, and the order of its source lines, say about the call that should come next."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise, takewhile

from faultbox.detect.job.calls import Call, Group, Signature

_CONTEXT = 64  # How many calls before one are compared with those before another.
_NEARBY = 3  # A rank that skips one line of its program may skip a few calls.


def alike(one: Signature, other: Signature) -> bool:
    """Whether these are the same call of the program, made in different steps or by different ranks."""
    return one.payload == other.payload and one.site == other.site and one.group == other.group


class History:
    """The calls that a rank made before some moment."""

    def __init__(self, calls: Sequence[Call]) -> None:
        self.signatures = [call.signature for call in calls]

    @classmethod
    def before(cls, call: Call, calls: Sequence[Call]) -> "History":
        return cls(list(takewhile(lambda earlier: earlier is not call, calls)))

    def occurrences(self, signature: Signature) -> list[int]:
        """Where this call was made before. DDP resizes its buckets after one step, so its site may have to do."""
        exact = [index for index, earlier in enumerate(self.signatures) if alike(earlier, signature)]
        return exact or [index for index, earlier in enumerate(self.signatures) if _same_line(earlier, signature)]

    def made(self, signature: Signature) -> bool:
        return any(alike(earlier, signature) for earlier in self.signatures)

    def predicts(self, signature: Signature) -> int:
        """How many of the latest calls also came just before this one in an earlier step."""
        past, best = self.signatures, 0
        for index in self.occurrences(signature):
            length = 0
            while length < min(index, _CONTEXT) and _same_line(past[index - 1 - length], past[-1 - length]):
                length += 1
            best = max(best, length)
        return best

    def repeats_at_end(self, signature: Signature) -> int:
        return sum(1 for _ in takewhile(lambda earlier: alike(earlier, signature), reversed(self.signatures)))

    def followed(self, first: Signature, second: Signature, within: int = _NEARBY) -> bool:
        after = (self.signatures[index + 1 : index + 1 + within] for index in self.occurrences(first))
        return any(alike(later, second) for some in after for later in some)

    def loop_end(self) -> tuple[int, ...]:
        """The last site, in program order, that was reached more than once."""
        return max((signature.site for signature, count in Counter(self.signatures).items() if count > 1), default=())

    def overdue_in(self, group: Group) -> bool:
        """Whether the rank has made more calls elsewhere, since its last in this group, than it ever did before."""
        marks = [index for index, signature in enumerate(self.signatures) if signature.group == group]
        if not marks:
            return False
        if len(marks) == 1:  # No whole gap is known.
            return self.lapped(self.signatures[marks[0]])
        last = self.signatures[marks[-1]]
        gaps = list(pairwise(marks))
        comparable = [gap for gap in gaps if _same_line(self.signatures[gap[0]], last)] or gaps
        return len(self.signatures) - marks[-1] > max(end - start for start, end in comparable)

    def lapped(self, signature: Signature) -> bool:
        """Whether some call has come round more often since this one was last made than it ever did before."""
        marks = [0, *self.occurrences(signature), len(self.signatures)]
        *earlier, since = (Counter(self.signatures[start:end]) for start, end in pairwise(marks))
        return any(count > max([1, *(gap[call] for gap in earlier)]) for call, count in since.items())

    def short_of(self, wanted: Signature, next_call: Signature) -> bool:
        """Whether `wanted` was made less often on the way to the next call than on each earlier way to it."""
        marks = [0, *self.occurrences(next_call), len(self.signatures)]
        *earlier, latest = (self.signatures[start:end].count(wanted) for start, end in pairwise(marks))
        return bool(earlier) and latest < min(earlier[1:] or earlier)


def _same_line(one: Signature, other: Signature) -> bool:
    if not one.site:
        return alike(one, other)
    return one.op == other.op and one.site == other.site and one.group == other.group
