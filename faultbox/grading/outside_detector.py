"""A team's own detector: any command that takes the evidence and prints findings as JSON."""

import contextlib
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import IO

import msgspec
import psutil

from faultbox.model.findings import Finding
from faultbox.plumbing.errors import InputError

MAX_ANSWER_BYTES = 16 << 20


class DetectorFailed(Exception):
    """The detector gave no answer, which says nothing about the job."""


class _Answer(msgspec.Struct):
    findings: list[Finding]


class OutsideDetector:
    def __init__(self, command: str, timeout: float) -> None:
        try:
            self._argv = shlex.split(command)
        except ValueError as error:
            raise InputError(f"--detector: {str(error).lower()}") from None
        if not self._argv or shutil.which(self._argv[0]) is None:
            raise InputError(f"--detector: no such command, or not executable: {command}")
        self._timeout = timeout

    def diagnose(self, evidence: Path) -> list[Finding]:
        # Files, not pipes: a child that it leaves behind must not be able to hold the answer up.
        with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
            code = self._run(evidence, output, errors)
            errors.seek(max(0, errors.tell() - 2000))
            last_words = errors.read().decode(errors="replace").strip().rpartition("\n")[2]
            said = f" It said: {last_words}" if last_words else ""
            if code not in (0, 1):
                raise DetectorFailed(f"the detector exited {code}.{said}")
            output.seek(0)
            try:
                return msgspec.json.decode(output.read(MAX_ANSWER_BYTES), type=_Answer).findings
            except (msgspec.DecodeError, ValueError, RecursionError) as error:
                raise DetectorFailed(f'the detector did not print {{"findings": [...]}}: {error}.{said}') from None

    def _run(self, evidence: Path, output: IO[bytes], errors: IO[bytes]) -> int:
        try:
            process = psutil.Popen([*self._argv, str(evidence)], stdin=subprocess.DEVNULL, stdout=output, stderr=errors)
        except OSError as error:
            raise DetectorFailed(f"the detector did not start: {error}") from None
        try:
            for _ in range(max(1, round(self._timeout * 10))):
                with contextlib.suppress(psutil.TimeoutExpired):
                    return int(process.wait(0.1) or 0)
                if max(output.tell(), errors.tell()) > MAX_ANSWER_BYTES:
                    raise DetectorFailed(f"the detector printed more than the limit of {MAX_ANSWER_BYTES >> 20} MiB")
            raise DetectorFailed(f"the detector gave no answer in {self._timeout:g} s (see --detector-timeout)")
        finally:
            with contextlib.suppress(psutil.NoSuchProcess):
                for leftover in [*process.children(recursive=True), process]:
                    with contextlib.suppress(psutil.NoSuchProcess):
                        leftover.kill()
                process.wait()
