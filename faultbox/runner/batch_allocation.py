"""What Slurm would tell a batch script about its job."""

import getpass
import os
import secrets

from faultbox.model.job import Job
from faultbox.node.batch import hostlists, layout
from faultbox.node.batch.options import count, exported
from faultbox.node.messages import BatchAllocation
from faultbox.node.workspace import place_of
from faultbox.runtimes import Cluster
from faultbox.scenario import Scenario

_AS_GIVEN = {
    "account": "SLURM_JOB_ACCOUNT",
    "cpus-per-gpu": "SLURM_CPUS_PER_GPU",
    "cpus-per-task": "SLURM_CPUS_PER_TASK",
    "export": "SLURM_EXPORT_ENV",
    "gpu-bind": "SLURM_GPU_BIND",
    "qos": "SLURM_JOB_QOS",
}
_MIB_IN = {"K": 1 / 1024, "M": 1, "G": 1 << 10, "T": 1 << 20}


def new_job_id() -> int:
    """Scripts name folders after it, so it differs from run to run. They make a port of its end, so that does not."""
    return (1000 + secrets.randbelow(5000)) * 10_000 + 4242


def allocation_for(node: int, scenario: Scenario, cluster: Cluster, job_id: int) -> BatchAllocation | None:
    if (script := scenario.batch) is None:
        return None
    head, hosts = cluster.agents[0].hello, [agent.hello.host for agent in cluster.agents]
    tasks = layout.spread(script.tasks_in(scenario.job), scenario.job.nodes)
    cpus = [each * (count(script.options, "cpus-per-task") or 1) for each in tasks]
    variables = {
        **exported(script.options.get("export", "ALL"), {})[1],
        **{variable: script.options[name] for name, variable in _AS_GIVEN.items() if name in script.options},
        **dict.fromkeys(("SLURM_JOB_ID", "SLURM_JOBID"), str(job_id)),
        **dict.fromkeys(("SLURM_JOB_NODELIST", "SLURM_NODELIST"), hostlists.compress(hosts)),
        **dict.fromkeys(("SLURM_SUBMIT_HOST", "HOSTNAME"), hosts[0]),
        **layout.task_variables(hosts[0], 0, cpus[0], range(1), 0),
        **_size(script.options, scenario.job, tasks),
        **_memory(script.options),
        "SLURM_CLUSTER_NAME": "faultbox",
        "SLURM_JOB_CPUS_PER_NODE": layout.repeated(cpus),
        "SLURM_JOB_NAME": script.options.get("job-name", script.path.name),
        "SLURM_JOB_PARTITION": script.options.get("partition", "main").partition(",")[0],
        "SLURM_JOB_USER": getpass.getuser(),
        "SLURM_JOB_UID": str(os.getuid()),
        "SLURM_JOB_GID": str(os.getgid()),
        "SLURM_LAUNCH_NODE_IPADDR": cluster.addresses[0],
        "SLURM_SUBMIT_DIR": place_of(head.work, str(scenario.folder)),
        "ENVIRONMENT": "BATCH",
    }
    return BatchAllocation(
        job_id=job_id,
        node=node,
        hosts=hosts,
        addresses=cluster.addresses,
        cpus=cpus,
        gpus=scenario.job.gpus,
        head_folder=head.folder,
        work=head.work,
        command=place_of(head.work, str(script.path)),
        variables=variables,
    )


def _size(options: dict[str, str], job: Job, tasks: list[int]) -> dict[str, str]:
    gpus = ",".join(map(str, range(job.gpus)))
    in_all = sum(tasks) if "ntasks" in options or "ntasks-per-node" in options else 0
    variables = {
        **dict.fromkeys(("SLURM_JOB_NUM_NODES", "SLURM_NNODES"), job.nodes),
        **dict.fromkeys(("SLURM_NTASKS", "SLURM_NPROCS"), in_all),
        "SLURM_NTASKS_PER_NODE": "ntasks-per-node" in options and tasks[0],
        "SLURM_TASKS_PER_NODE": layout.repeated(tasks),
        "SLURM_GPUS": "gpus" in options and job.gpus * job.nodes,
        "SLURM_GPUS_PER_NODE": "gpus-per-node" in options and job.gpus,
        "SLURM_GPUS_PER_TASK": "gpus-per-task" in options and job.gpus // tasks[0],
        "SLURM_GPUS_ON_NODE": job.gpus,
        "SLURM_JOB_GPUS": gpus,
    }
    return {name: str(value) for name, value in variables.items() if value}


def _memory(options: dict[str, str]) -> dict[str, str]:
    variables = {}
    for name, unit in (("mem", "NODE"), ("mem-per-cpu", "CPU"), ("mem-per-gpu", "GPU")):
        size = options.get(name, "").upper().removesuffix("B")
        if (number := size.rstrip("KMGT")).isdecimal():
            variables[f"SLURM_MEM_PER_{unit}"] = str(int(int(number) * _MIB_IN.get(size[-1], 1)))
    return variables
