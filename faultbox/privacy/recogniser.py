"""Find everything that is private, by the context that gives it away."""

from collections.abc import Iterable, Iterator

from faultbox.privacy.addresses import ADDRESS_TELLTALES
from faultbox.privacy.common_words import is_common
from faultbox.privacy.host_telltales import HOST_TELLTALES
from faultbox.privacy.paths import PATH_TELLTALES
from faultbox.privacy.project_telltales import PROJECT_TELLTALES
from faultbox.privacy.search import Mention, Search, overlapping
from faultbox.privacy.secrets import SECRET_TELLTALES
from faultbox.privacy.user_telltales import USER_TELLTALES

TELLTALES = (
    *SECRET_TELLTALES,
    *USER_TELLTALES,
    *HOST_TELLTALES,
    *PROJECT_TELLTALES,
    *PATH_TELLTALES,
    *ADDRESS_TELLTALES,
)


def mentions_in(blocks: Iterable[str]) -> list[Mention]:
    """Each one once. The blocks are those of one text, cut anywhere."""
    search = Search(TELLTALES)
    return list(dict.fromkeys(mention for text in overlapping(blocks) for mention in search.new_mentions(text)))


def private_words(mentions: Iterable[Mention]) -> Iterator[tuple[str, str]]:
    """The secrets and the names of users, hosts and accounts, each with its kind."""
    for kind, word, *_ in mentions:
        if kind in ("secret", "user", "host", "hosts", "account") and not is_common(word):
            yield kind, word


def spellings(kind: str, name: str) -> list[str]:
    """The ways in which a name is written, in lower case, the shortest last. None, if it identifies nobody."""
    name = name.rstrip(".-")
    names = [name, name.partition(".")[0]] if kind == "host" else [name]  # NCCL cuts it at the first dot.
    return [one.lower() for one in names if not is_common(one)]
