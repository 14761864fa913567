"""How fast `faultbox pack` is, against gzip at the same level."""

import gzip
import random
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

from benchmarks.log_shapes import OUT_OF_MEMORY, traced_calls
from benchmarks.logs import MAX_MEGABYTES, best_of
from benchmarks.table import Row, print_table

HOSTS = 10_000
MAX_RATIO = 10
USER, SECRET = "quince", "7c1d90e4b2a85f36"
START = f"export WANDB_API_KEY={SECRET}\npython /home/{USER}/train.py\n"


def many_hosts(n: int) -> str:
    dice = random.Random(n % HOSTS)
    host, address = f"falcon-{dice.getrandbits(24):06x}", f"10.{dice.randrange(256)}.{n % HOSTS // 250}.{n % 250}"
    return (
        f"{host}:{4100 + n % 8}:{5200 + n % 8} [{n % 8}] NCCL INFO Channel {n % 32:02} : {n * 7919 % 80000} "
        f"[receive] via NET/Socket/0 from {address}<{30000 + n * 31 % 30000}>\n"
    ) + (f"[rank{n % 80000}]: saved /lustre/orchard/{USER}/run/shard-{n}.pt\n" if n % 10 == 0 else "")


def write_log(path: Path, block: bytes, megabytes: int) -> None:
    with path.open("wb") as file:
        file.write(START.encode())
        file.writelines([block] * round(megabytes * 10**6 / len(block)))
        file.write(OUT_OF_MEMORY.encode())


def measure(work: str, lines: Iterable[str], megabytes: int) -> Row:
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "job.log")
        write_log(log, "".join(lines).encode(), megabytes)
        theirs = best_of(["gzip", "-6", "--keep", "--force", str(log)], repeats=1)
        ours = best_of([sys.executable, "-m", "faultbox", "pack", str(log), "--out", folder], repeats=1)
        with gzip.open(ours.output.decode().strip()) as archive:
            for block in iter(lambda: archive.read(1 << 20), b""):
                assert not any(word.encode() in block for word in (USER, SECRET, "falcon")), "a private word is left"
    ratio = ours.cpu_seconds / theirs.cpu_seconds
    return Row(
        f"Pack {work}",
        f"{ours}: {ratio:.1f}x, {ours.megabytes:.0f} MB",
        f"`gzip -6`: {theirs}",
        f"{MAX_RATIO}x its CPU time, under {MAX_MEGABYTES} MB",
        ratio <= MAX_RATIO and ours.megabytes < MAX_MEGABYTES,
    )


def run() -> list[Row]:
    return [
        measure("a 1 GB training log", map(traced_calls, range(400)), 1000),
        measure(f"a 200 MB log of {HOSTS:,} hosts", map(many_hosts, range(50_000)), 200),
    ]


if __name__ == "__main__":
    print_table(run())
