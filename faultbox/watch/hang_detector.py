"""Tell a job that hangs from one that is slow.

Collectives and optimizer steps are the plain sign, and a healthy job is asked for no other. A quiet one is sampled
from outside for I/O and for stacks that move. Use of the CPU proves little, since CUDA spins while it waits.
"""

import contextlib
import time
from collections import defaultdict
from pathlib import Path

from faultbox.detect.stacks import parse_stack
from faultbox.model.vitals import Vitals
from faultbox.node.collect.activity import Helpers
from faultbox.node.collect.members import HookedProcess
from faultbox.node.messages import NodeMessage, Ping, RankProgressed
from faultbox.watch.command import job_processes
from faultbox.watch.node_folder import NodeFolder
from faultbox.watch.transcript import Transcript
from faultbox.watch.workers import is_python, spy_on

BUSY_PATIENCE = 5  # A job that shows nothing but use of the CPU gets this many times as long.
_BULK_BYTES_PER_SECOND = 64 << 10  # Above a heartbeat or a metrics agent, below any checkpoint or download.


class HangDetector:
    def __init__(self, hang_after: float, transcript: Transcript, folder: NodeFolder) -> None:
        self._hang_after, self._transcript, self._folder = hang_after, transcript, folder
        self._interval = min(hang_after / 8, 10)
        now = self._sampled = self._announced = time.monotonic()
        self._here, self._elsewhere = Vitals(now, now), Vitals(now, now)
        self._printed = 0
        self._unanswered: set[HookedProcess] = set()
        self._helpers = Helpers()
        self._bytes: dict[int, tuple[int, int]] = {}
        self._stacks: dict[int, list[bytes]] = defaultdict(list)

    @property
    def idle_seconds(self) -> float:
        return time.monotonic() - self._here.progress_at

    @property
    def hung(self) -> bool:
        return self._is_hung(self._here) and self._is_hung(self._elsewhere)

    def _is_hung(self, vitals: Vitals) -> bool:
        return vitals.is_hung(time.monotonic(), self._hang_after, if_active=BUSY_PATIENCE * self._hang_after)

    def note(self) -> None:
        self._here.note_progress(time.monotonic())
        self._stacks.clear()

    def hear(self, member: HookedProcess, message: NodeMessage) -> None:
        if isinstance(message, Ping):
            self._unanswered.discard(member)
        elif isinstance(message, RankProgressed) and member.has_moved:
            self.note()

    def check(self, ranks: list[HookedProcess]) -> None:
        ranks = [rank for rank in ranks if rank.connected]
        waiting = {rank.pid for rank in ranks if rank.waiting}
        printed, self._printed = self._transcript.size > self._printed, self._transcript.size
        if printed and not waiting:  # A hung job's background threads go on logging.
            self.note()
        if min(self.idle_seconds, time.monotonic() - self._sampled) >= self._interval:
            self._sample(ranks, waiting)
        if self._here.active_at > self._announced + self._interval and not self._is_hung(self._here):
            self._announced = time.monotonic()
            self._folder.announce_progress()

    def _sample(self, ranks: list[HookedProcess], waiting: set[int]) -> None:
        processes = job_processes()
        pids = [process.pid for process in processes]
        workers = {rank.pid for rank in ranks} or {process.pid for process in processes if is_python(process)}
        stacks = {pid: spy_on(pid) for pid in workers - waiting}
        working = {pid: stack for pid, stack in stacks.items() if not _sounds_like_waiting(stack)}
        work = self._helpers.work_for(workers)
        if self._did_io(pids, set(working)) or work.is_compiling:
            self.note()
        if self._stacks_moved(working, only_if_new=len(working) < len(workers)):
            self._here.note_progress(time.monotonic())
        # A rank whose recorder cannot answer holds the GIL, in a single call.
        excused = (workers - working.keys()) | {rank.pid for rank in self._unanswered}
        if work.busy - excused:
            self._here.active_at = time.monotonic()
        for rank in set(ranks) - self._unanswered:
            self._unanswered.add(rank)
            rank.channel.send(Ping())
        if self._folder.others_progressed():
            self._elsewhere.note_progress(time.monotonic())
        self._sampled = time.monotonic()

    def _did_io(self, pids: list[int], working: set[int]) -> bool:
        """Bulk I/O by any process, or any write at all by a worker's main thread."""
        before, self._bytes = self._bytes, {pid: _bytes_moved(pid) for pid in pids}
        changes = {
            pid: (total - before[pid][0], own - before[pid][1])
            for pid, (total, own) in self._bytes.items()
            if pid in before
        }
        bulk = _BULK_BYTES_PER_SECOND * (time.monotonic() - self._sampled)
        return any(total > bulk or (own > 0 and pid in working) for pid, (total, own) in changes.items())

    def _stacks_moved(self, stacks: dict[int, bytes], only_if_new: bool) -> bool:
        """While its peers wait, a rank that goes round the same few lines is not getting anywhere."""
        moved = False
        for pid, stack in stacks.items():
            seen = self._stacks[pid]
            if stack and stack not in (seen if only_if_new else seen[-1:]):
                moved |= bool(seen)
                seen[:] = [*seen[-100:], stack]
        return moved


def _sounds_like_waiting(text: bytes) -> bool:
    stack = parse_stack(text, "")
    return stack is not None and stack.sounds_like_waiting


def _bytes_moved(pid: int) -> tuple[int, int]:
    """Read or written by the whole process, and written by its main thread."""
    with contextlib.suppress(OSError):  # It has ended, or this kernel does not count.
        whole, main = (Path(f"/proc/{pid}", name).read_text().split() for name in ("io", f"task/{pid}/io"))
        return int(whole[1]) + int(whole[3]), int(main[3])
    return 0, 0
