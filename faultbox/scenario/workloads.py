"""Check a scenario against the built-in workload that it runs, whose arguments and calls are known beforehand."""

import argparse
from functools import cache
from typing import NoReturn

from faultbox.faults import Fault, MidRunFault
from faultbox.model.job import Invalid, Job
from faultbox.node.workloads.training_arguments import calls_in_a_step, parser_for
from faultbox.plumbing.errors import did_you_mean

_parser_for = cache(parser_for)  # Building one takes longer than all the other checks of a scenario.


def _refuse(message: str) -> NoReturn:
    raise Invalid("args", f"args: {message}")


def check_arguments(job: Job) -> argparse.Namespace:
    parser = _parser_for(job.workload or "ddp")
    parser.error = _refuse  # type: ignore[method-assign]
    parser.print_help = lambda file=None: _refuse("--help would end the job")  # type: ignore[method-assign]
    args, unknown = parser.parse_known_args(job.arguments)
    # As a script written for torchrun does, a workload refuses what the older launcher adds. Scenarios show that.
    unknown = [word for word in unknown if not word.startswith(("--local-rank", "--local_rank"))]
    if unknown:
        known = (word.strip("[]") for word in parser.format_usage().split() if word.startswith("[--"))
        _refuse(f"{parser.prog} takes no {unknown[0]!r}; {did_you_mean(unknown[0].partition('=')[0], known)}")
    if job.world_size % getattr(args, "stages", 1):
        _refuse(f"{job.world_size} ranks do not divide into pipelines of {args.stages} stages")
    return args


def check_moment(fault: Fault, job: Job, args: argparse.Namespace) -> None:
    if not isinstance(fault, MidRunFault):
        return
    workload, longer = job.workload or "ddp", "ask for more with `args: [--steps, N]`"
    if fault.step is not None and fault.step > args.steps:
        raise Invalid("step", f"the {workload} workload ends after step {args.steps}; {longer}")
    if fault.point.startswith("save") and not (getattr(args, "resume", None) or args.checkpoint):
        raise Invalid(
            "type", f"the {workload} workload saves nothing; give it `args: [--checkpoint]`, or ddp `--resume`"
        )
    for rank in fault.culprits(job) if fault.op else ():
        calls = {op: count * args.steps for op, count in calls_in_a_step(workload, args, rank).items() if count}
        if fault.op not in calls:
            raise Invalid("op", f"the {workload} workload never calls {fault.op}, only {', '.join(calls)}")
        if fault.occurrence > calls[fault.op]:
            raise Invalid("occurrence", f"the {workload} workload calls {fault.op} {calls[fault.op]} times; {longer}")
