"""Load a stranger's pickle of plain data, in time and memory that are linear in its size.

Refusing globals stops a pickle from running code, but not from doing harm. A few bytes can ask for a memo of many
gigabytes, or use as a dictionary key a tuple that takes 2**100 steps, or the whole C stack, to hash. So the opcodes
are checked first, and every tuple is turned into a list, which cannot be a key.
"""

import io
import pickle
import pickletools
from contextlib import suppress
from functools import cache
from typing import Any

MAX_CONTAINERS = 5_000_000
SHORT = 40  # Each longer string costs a new scan, and a higher limit costs time to compile.

_HEAD = 5  # An opcode and the longest count.
_COUNT_BYTES = {pickle.BINUNICODE: 4, pickle.BINSTRING: 4, pickle.SHORT_BINUNICODE: 1, pickle.SHORT_BINSTRING: 1}
_PADDING = b"\xff" * (SHORT + 2 * _HEAD)  # No opcode, so every scan stops there at the latest.


class _PlainUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        raise pickle.UnpicklingError("it refers to a Python object")

    persistent_load: Any = list


def load_plain(data: bytes) -> Any:
    """The pickle's value, with lists for tuples. Raises ValueError with the reason."""
    if len(data) > MAX_CONTAINERS and data.count(pickle.EMPTY_LIST) + data.count(pickle.EMPTY_DICT) > MAX_CONTAINERS:
        raise ValueError(f"it holds more than the limit of {MAX_CONTAINERS:,} lists and dictionaries")
    stream = io.BufferedReader(io.BytesIO(_disarmed(data)), buffer_size=1 << 20)
    try:
        return _PlainUnpickler(stream).load()
    except (pickle.UnpicklingError, AttributeError, EOFError, IndexError, TypeError, ValueError) as error:
        raise ValueError(f"the pickle is damaged: {error}") from None


@cache
def _walker() -> Any:
    """Steps over harmless opcodes. It reports each tuple, and last the head of the first opcode that is neither."""
    import hyperscan  # Python's own `re` would take longer than the loading.

    def counted(padding: bytes, longest: int) -> bytes:
        pattern = rb"\x%02x%s" % (longest, padding)
        for size in reversed(range(longest)):
            pattern = rb"(?:%s.|\x%02x%s)" % (pattern, size, padding)
        return pattern

    tuples, bare, longer = rb")t\x85\x86\x87", rb"\](}aeusN\x88\x89\x94", rb"[\x%02x-\xff]..." % (SHORT + 1)
    harmless = [
        rb"[%s%s]|[hKq\x80].|M..|[jJ]....|G.{8}" % (tuples, bare),
        rb"r..[\x00-\x3f]\x00",  # Memo indices below 2**22.
        rb"\x8a" + counted(b"", 9),
        rb"[XT]" + counted(rb"\x00\x00\x00", SHORT),
        rb"[\x8cU]" + counted(b"", SHORT),
    ]
    stops = [
        rb"[^%s%shKq\x80MjJGr\x8aXT\x8cU]...." % (tuples, bare),
        rb"r..(?:[\x40-\xff].|.[^\x00])",
        rb"\x8a[\x0a-\xff]...",
        rb"[XT](?:%s|.[^\x00]..|..[^\x00].|...[^\x00])" % longer,
        rb"[\x8cU]" + longer,
    ]
    database = hyperscan.Database()
    database.compile(
        [b"^(?:%s)*(?:[%s]|%s)" % (b"|".join(harmless), tuples, b"|".join(stops))], flags=hyperscan.HS_FLAG_DOTALL
    )
    return database


def _disarmed(data: bytes) -> bytes:
    """The same pickle with no framing, and with each tuple handed to `persistent_load`."""
    import hyperscan

    def note(_id: int, _begin: int, end: int, _flags: int, _context: object) -> bool:
        cuts.append(position + end)
        return len(cuts) > MAX_CONTAINERS // 2

    padded, scratch = memoryview(data + _PADDING), hyperscan.Scratch(_walker())  # Threads cannot share a scratch.
    pieces, cuts, position, tuples = [], [0], 0, 0
    while position < len(data):
        with suppress(hyperscan.ScanTerminated):
            _walker().scan(padded[position:], match_event_handler=note, scratch=scratch)
        if tuples + len(cuts) > MAX_CONTAINERS // 2:
            raise ValueError(f"it holds more than the limit of {MAX_CONTAINERS // 2:,} tuples")
        at = cuts.pop() - _HEAD
        opcode = data[at : at + 1]
        if count := _COUNT_BYTES.get(opcode):
            position = at + 1 + count + int.from_bytes(data[at + 1 : at + 1 + count], "little")
        elif opcode in (pickle.FRAME, pickle.STOP):
            pieces.append(pickle.BINPERSID.join(map(data.__getitem__, map(slice, cuts, [*cuts[1:], at]))))
            if opcode == pickle.STOP:
                return b"".join([*pieces, opcode])
            tuples, cuts, position = tuples + len(cuts), [at + 9], at + 9
        elif opcode and data.endswith(pickle.STOP):
            raise ValueError(_refusal(opcode, at))
        else:
            break
    raise ValueError("the pickle is cut short")


def _refusal(opcode: bytes, position: int) -> str:
    if opcode == pickle.LONG_BINPUT:
        return f"its memo is larger than the limit of {1 << 22:,} objects"
    names = [known.name for known in pickletools.opcodes if known.code == opcode.decode("latin-1")]
    if not names:
        return f"the pickle is damaged at byte {position}"
    return f"refused {names[0]} at byte {position}: a dump holds plain data only, and no globals"
