"""A scenario as a file, with its matrix filled in."""

import msgspec
import yaml

from faultbox.scenario.document import VERSION, Scenario


def as_yaml(scenario: Scenario) -> str:
    keys = {
        "version": VERSION,
        "description": scenario.description,
        "known_gap": scenario.known_gap,
        "job": scenario.job,
        "faults": list(scenario.faults),
    }
    data = {key: value for key, value in keys.items() if value} | {"expect": list(scenario.expect)}
    data |= {} if scenario.recovery is None else {"recovery": scenario.recovery}
    plain = msgspec.to_builtins(data)
    if scenario.batch is not None:  # Even a default must be written, or the script's own size would take its place.
        plain["job"] |= {"nodes": scenario.job.nodes, "ranks_per_node": scenario.job.ranks_per_node}
    return yaml.safe_dump(plain, sort_keys=False, allow_unicode=True, default_flow_style=None)
