"""Every command and every way in, on a small and a large input, each beside a program that does the least with it.

Words on the command line choose the rows that hold one of them.
"""

import json
import os
import random
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from benchmarks.log_shapes import OUT_OF_MEMORY, host_prefixes, one_error
from benchmarks.logs import Run, best_of
from benchmarks.table import Row, print_table

ROOT = Path(__file__).parents[1]
BUNDLE = ROOT / "tests/fixtures/bundles/on-nccl/skipped-barrier"
PYTHON = (sys.executable,)
FAULTBOX = (*PYTHON, "-m", "faultbox")
PYTEST = (*PYTHON, "-m", "pytest", "-q", "-p", "no:cacheprovider")
ON_GLOO = ("--runtime=process", "--backend=gloo")
RANKS, BUNDLES, RULES, SCENARIOS, TESTS, RUNS = 1024, 200, 500, 1000, 2000, 10


class Baseline(NamedTuple):
    name: str
    command: tuple[str, ...]


class Work(NamedTuple):
    name: str
    command: tuple[str, ...]
    prints: str  # Or else it did not do the work.
    baseline: Baseline
    repeats: int = 3


def python(program: str) -> tuple[str, ...]:
    return (*PYTHON, "-c", program)


def gzip_of(path: str) -> Baseline:
    return Baseline("`tar -cz` of it", ("tar", "-czf", "baseline.tgz", path))


def yaml_of(path: str) -> Baseline:
    program = "import pathlib, yaml\nfor file in pathlib.Path({!r}).iterdir(): yaml.load(file.read_bytes(), {})"
    return Baseline("PyYAML reading it", python(program.format(path, "yaml.CSafeLoader")))


def plain_pytest(path: str) -> Baseline:
    return Baseline("as many empty tests without the plugin", (*PYTEST, "-p", "no:faultbox", path))


BARE = Baseline("`python -c pass`", python("pass"))
TORCH = Baseline("`import torch`", python("import torch"))


def write_inputs(folder: Path) -> None:
    def write(name: str, text: str) -> None:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)

    chance, step = random.Random(0), "".join(f"step {n} loss {1 / n:.3f}\n" for n in range(1, 41))
    timeout = one_error(0).splitlines(keepends=True)[7]
    timeouts = [timeout.replace("rank7", f"rank{rank}").replace("Rank 7", f"Rank {rank}") for rank in range(RANKS)]
    for rank in range(RANKS):
        write(f"ranks/rank{rank}.log", step + (OUT_OF_MEMORY if rank == 5 else timeouts[rank]))
    write("small.log", step + OUT_OF_MEMORY)
    write("large.log", "".join(map(host_prefixes, range(2500))) + OUT_OF_MEMORY)
    for number in range(BUNDLES):
        shutil.copytree(BUNDLE, folder / f"bundles/{number}")
    shutil.copytree(BUNDLE, folder / "bundle")
    for number in range(RULES):
        said = f"{''.join(chance.choices('ghijklmnop', k=9))} is gone"
        rule = {"id": f"own-{number}", "kind": "team/gone", "patterns": [rf"{said}: \d+"], "explanation": "It is gone."}
        rule |= {"advice": "Look for it.", "examples": {"match": [f"{said}: 7"], "no_match": [said]}}
        write(f"rules/{number}.yaml", json.dumps({"rules": [rule]}))
    for number in range(SCENARIOS):
        kill = {"type": "kill-rank", "rank": chance.randrange(2), "step": chance.randint(1, 6)}
        write(f"scenarios/{number}.yaml", json.dumps({"faults": [kill], "expect": [{"kind": "rank-killed"}]}))
    write("healthy.yaml", "expect: []")
    write("pytest.ini", "[pytest]")
    for count in (1, BUNDLES, TESTS):
        write(f"test_{count}.py", "".join(f"def test_{number}(): pass\n" for number in range(count)))


def commands() -> Iterator[Work]:
    def work(name: str, line: str, prints: str, baseline: Baseline = BARE, repeats: int = 3) -> Work:
        return Work(name, (*FAULTBOX, *line.split()), prints, baseline, repeats)

    gloo, ranks = " ".join(ON_GLOO), f"the logs of {RANKS:,} ranks"
    yield work("`--version`", "--version", "faultbox")
    yield work("`faults`", "faults", "kill-rank")
    yield work("`schema`", "schema", "$defs")
    yield work("`new`", "new kill-rank -", "kill-rank")
    yield work("`init`", "init shipped", "Wrote")
    yield work("`clean`", "clean", "\n")
    yield work("`doctor`", "doctor", "--runtime auto", repeats=1)
    yield work("`build --nccl`, once it is built", "build --nccl", "is in")
    yield work("`rules list`", "rules list", "port-in-use")
    yield work("`rules show`", "rules show port-in-use", "patterns")
    yield work("`rules test`", "rules test", " 0 failed", repeats=1)
    yield work(f"`rules test`, {RULES} more rules", "rules test --rules=rules", " 0 failed", yaml_of("rules"), 1)
    yield work("`rules coverage`, a bundle", "rules coverage bundle", "rules change", repeats=1)
    yield work(f"`rules coverage`, {BUNDLES} bundles", "rules coverage bundles", "rules change", gzip_of("bundles"), 1)
    yield work("`diagnose`, a bundle", "diagnose bundle", "skipped-collective")
    yield work("`diagnose --html`, a bundle", "diagnose bundle --html=page.html", "skipped-collective")
    yield work(f"`diagnose`, {ranks}", "diagnose ranks", "gpu-out-of-memory on rank 5", gzip_of("ranks"), 1)
    yield work("`replay`, a bundle", "replay bundle", "1 passed")
    yield work(f"`replay`, {BUNDLES} bundles", "replay bundles", f"{BUNDLES} passed", gzip_of("bundles"), 1)
    yield work("`pack`, a bundle", "pack bundle --out=packed", ".tar.gz")
    yield work(f"`pack`, {ranks}", "pack ranks --out=packed", ".tar.gz", gzip_of("ranks"), 1)
    yield work("`reproduce --no-run`, a small log", "reproduce small.log --no-run", "gpu-out-of-memory")
    yield work("`reproduce --no-run`, 25 MB", "reproduce large.log --no-run", "out-of-memory", gzip_of("large.log"), 1)
    yield work("`run --dry-run`, a scenario", f"run healthy.yaml --dry-run {gloo}", "healthy")
    many = f"`run --dry-run`, {SCENARIOS:,} scenarios"
    yield work(many, f"run scenarios --dry-run {gloo}", "kill-rank", yaml_of("scenarios"), 1)
    yield work("`run`, a scenario", f"run healthy.yaml {gloo}", "1 passed", TORCH, 1)
    explore = f"explore healthy.yaml --seed=1 {gloo} --runs="
    yield work("`explore`, a run", f"{explore}1", "1 passed", TORCH, 1)
    yield work(f"`explore`, {RUNS} runs", f"{explore}{RUNS}", f"{RUNS} passed", TORCH, 1)
    yield work("`watch`, a job that ends at once", "watch -- echo ran", "ran")
    copying = Baseline("`cat`", ("cat", "large.log"))
    yield work("`watch`, a job that prints 25 MB", "watch -- cat large.log", OUT_OF_MEMORY, copying, 1)
    yield work("`simulate`, a job that ends at once", "simulate -- echo ran", "ran")
    on_a_gpu = python("import torch; print(torch.ones(1, device='cuda'))")
    yield Work("`simulate`, a tensor on a GPU", (*FAULTBOX, "simulate", "--", *on_a_gpu), "cuda:0", TORCH, 1)


def api() -> Iterator[Work]:
    def work(name: str, expression: str, prints: str, baseline: Baseline = BARE, repeats: int = 3) -> Work:
        return Work(f"API: {name}", python(f"import faultbox; print({expression})"), prints, baseline, repeats)

    yield work("`import faultbox`", "faultbox.__name__", "faultbox")
    yield work("`diagnose`, a bundle", "faultbox.diagnose('bundle').causes[0].kind", "skipped-collective")
    cause = "faultbox.diagnose('ranks').causes[0].ranks"
    yield work(f"`diagnose`, the logs of {RANKS:,} ranks", cause, "[5]", gzip_of("ranks"), 1)
    yield work("`load_scenario`", "faultbox.load_scenario('healthy.yaml').name", "healthy")
    loaded = "len(faultbox.load_scenarios('scenarios'))"
    yield work(f"`load_scenarios`, {SCENARIOS:,} files", loaded, str(SCENARIOS), yaml_of("scenarios"))
    verdict = "faultbox.run('healthy.yaml', runtime='process', backend='gloo')[0].verdict"
    yield work("`run`, a scenario", verdict, "pass", TORCH, 1)


def plugin() -> Iterator[Work]:
    def work(name: str, line: str, count: int, baseline: Baseline | None = None) -> Work:
        repeats, baseline = 1 if baseline or count > 1 else 3, baseline or plain_pytest(f"test_{count}.py")
        return Work(f"pytest: {name}", (*PYTEST, *line.split()), f"{count} passed", baseline, repeats)

    yield work("a test that has nothing to do with faultbox", "test_1.py", 1)
    yield work(f"{TESTS:,} such tests", f"test_{TESTS}.py", TESTS)
    yield work("a bundle", "--faultbox bundle", 1)
    yield work(f"{BUNDLES} bundles", "--faultbox bundles", BUNDLES)
    yield work("a scenario", "--faultbox healthy.yaml --faultbox-runtime=process --faultbox-backend=gloo", 1, TORCH)


def run(words: Sequence[str] = ()) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        write_inputs(folder := Path(name))
        # `clean` and `doctor` are to find no engine, no cluster and nothing of other runs.
        own = dict.fromkeys(("TMPDIR", "XDG_STATE_HOME"), name)
        environment = os.environ | own | {"DOCKER_HOST": f"unix://{name}/absent", "KUBECONFIG": f"{name}/absent"}

        @cache
        def timed(command: tuple[str, ...], repeats: int) -> Run:
            return best_of(command, folder, repeats, environment)

        for work in (*commands(), *api(), *plugin()):
            if words and not any(word in work.name for word in words):
                continue
            ours, theirs = timed(work.command, work.repeats), timed(work.baseline.command, work.repeats)
            assert work.prints.encode() in ours.output, f"{work.name} printed {ours.output[-500:]!r}"
            measured = f"{ours.seconds:.2f} s: {ours.seconds / theirs.seconds:.1f}x"
            yield Row(work.name, measured, f"{work.baseline.name}: {theirs.seconds:.3f} s")


if __name__ == "__main__":
    print_table(run(sys.argv[1:]))
