"""All that is known of one log before any rule is tried."""

from typing import IO, NamedTuple

from faultbox.detect.dialects import keywords_for
from faultbox.detect.records.folding import Words, fold
from faultbox.detect.records.plain_text import plain_text
from faultbox.detect.timelines import tracebacks
from faultbox.detect.timelines.course import Course
from faultbox.detect.timelines.log import Log
from faultbox.detect.timelines.tracebacks import Tracebacks
from faultbox.detect.timelines.writers import Writer, Writers
from faultbox.model.evidence import Node
from faultbox.privacy.masking import notice, noticing_start


class JobLog(NamedTuple):
    log: Log
    tracebacks: Tracebacks
    who: Writers
    course: Course


def words_to_keep(keywords: frozenset[str], traces: frozenset[str] = frozenset()) -> Words:
    """Of a large log, the lines with these `keywords` are kept, and the last with `traces`."""
    telling = (
        keywords
        | tracebacks.KEYWORDS
        | keywords_for(but=("steps", "lives", "has_joined", "begins", "saves", "epilogue", "relays"))
    )
    return Words(telling, keywords_for("steps", "lives"), traces)


def read_log(stream: IO[bytes], name: str, words: Words) -> Log:
    """Raises NotALog."""
    excerpts = fold(noticing_start(plain_text(stream)), words)
    for excerpt in excerpts:  # Any of these lines may be quoted.
        notice(excerpt.data.decode(errors="replace"))
    return Log(name, excerpts)


def follow(log: Log, owner: Writer, node: Node | None) -> JobLog:
    found = Tracebacks(log)
    who = Writers(log, found, owner, node)
    return JobLog(log, found, who, Course(log, found, who))
