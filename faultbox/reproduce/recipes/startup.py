"""Jobs that never get going: ports, masters, missing nodes and missing variables."""

from collections.abc import Iterator

from faultbox.reproduce.draft import Draft, Noted, assumed, read
from faultbox.reproduce.reported_case import ReportedCase, Unreproducible

_UNPRIVILEGED_PORTS = range(1024, 65536)
_READ_BY_THE_WORKLOAD = ("RANK", "WORLD_SIZE", "MASTER_ADDR", "MASTER_PORT")
_UNRESOLVED = ("not known", "host not found", "name resolution", "cannot be retrieved", "no such host", "gai error")


def port_collisions(case: ReportedCase) -> Iterator[Draft]:
    taken = Draft(case, "port-taken", "Another job's torchrun already listens on the master port.")
    facts = _use_reported_port(taken)
    taken.inject("occupy-port", by=assumed("torchrun", "the report does not say what holds the port"))
    taken.expect("port-collision", facts=facts)
    yield taken
    if case.cause.confidence != "low":
        return

    taken.differences.append("the report does not show that this error ended its job; here it does")
    taken.tell_apart = "No rank ever starts, and `ss -ltnp` shows another process on the port."
    description = "A second launcher is refused the port. The job goes on, and later hangs for another reason."
    survived = Draft(case, "port-survived", description, ranks=2)
    facts = _use_reported_port(survived)
    survived.guesses = True
    survived.tell_apart = "The ranks live on after the error, and `faultbox watch` shows where each one waits."
    survived.inject("second-launcher", step=assumed(1))
    survived.hurt_culprit("stall-rank", op=assumed("barrier"), occurrence=assumed(2))
    survived.expect("port-collision", role="warning", facts=facts)
    yield survived


def _use_reported_port(draft: Draft) -> dict[str, int]:
    """Returns the facts to expect."""
    port = draft.case.number("port") or draft.case.clues.port
    if port is None:
        return {}
    usable = port.value in _UNPRIVILEGED_PORTS
    noted = read(port) if usable else draft.stand_in("port", 29500, "which a job cannot bind")
    draft.job["master_port"] = noted
    return {"port": noted.value}


def unreachable_master(case: ReportedCase) -> Draft:
    if case.quotes(*_UNRESOLVED):
        to, description = "unknown-name", "One node is given a name for the master that does not resolve."
    elif case.quotes("no route", "unreachable"):
        to, description = "nobody", "One node is given a master address that no machine has."
    else:
        to, description = "itself", "One node takes itself for the master, so nothing answers on the master port."
    draft = Draft(case, "wrong-master", description, nodes=2)
    _use_reported_port(draft)
    draft.cause("wrong-master", node=assumed(draft.layout.nodes - 1), to=assumed(to, "it fits the error's words"))
    draft.differences.append("a firewall, or a master that never started, gives the same error as this wrong address")
    return draft


def absent_node(case: ReportedCase) -> Draft:
    draft = Draft(case, "absent-node", "Nobody starts the launcher on the last node.", nodes=2)
    if case.clues.rendezvous:
        draft.job["rendezvous"] = read(case.clues.rendezvous)
    elif case.quotes("RendezvousTimeoutError"):
        draft.job["rendezvous"] = Noted("c10d", "read: a static rendezvous has no such error")
    draft.cause("absent-node", node=assumed(draft.layout.nodes - 1, "the report does not say who is missing, or why"))
    return draft


def duplicate_rank(case: ReportedCase) -> Draft:
    draft = Draft(case, "duplicate-rank", "Two processes are told that they are rank 0.", ranks=2)
    draft.cause("duplicate-rank", rank=assumed(draft.layout.size - 1), same_as=assumed(0))
    return draft


def missing_env(case: ReportedCase) -> Draft:
    if case.cause.rule == "local-rank-argument":
        draft = Draft(case, "local-rank-argument", "The script is passed --local-rank, which it does not accept.")
        draft.job["args"] = Noted(["--local-rank=0"], "read: what torch.distributed.launch adds")
        draft.expect("missing-env", rule=case.cause.rule)
        return draft
    variable = case.text("variable")
    if variable is None:
        draft = Draft(case, "no-process-group", "The script calls a collective before it has a process group.")
        draft.run_script("no_process_group.py")
        draft.expect("missing-env")
        return draft
    if not (variable.value.isupper() and case.privacy.allows_identifier(variable.value)):
        raise Unreproducible("what is missing is an argument in the reporter's code, not a launcher's variable")

    draft = Draft(case, "unset-variable", f"The ranks start without {variable.value}.")
    if variable.value not in _READ_BY_THE_WORKLOAD:
        draft.run_script("needs_variable.py", read(variable))
    if variable.value in (*_READ_BY_THE_WORKLOAD, "LOCAL_RANK", "LOCAL_WORLD_SIZE", "GROUP_RANK"):  # torchrun sets it.
        draft.inject("unset-variable", node=draft.culprit_node(), name=read(variable))
    draft.expect("missing-env", facts={"variable": variable.value})
    return draft
