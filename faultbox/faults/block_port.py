from faultbox.faults import Dice, Fault, Keys, Need, NotFired, Setup, Stage
from faultbox.faults.base import need_peers
from faultbox.faults.stage import reaches
from faultbox.model.job import Job


class BlockPort(Fault, tag="block-port", kw_only=True, frozen=True):
    """A firewall on node 0 drops what other nodes send to the master port."""

    finding = "rendezvous-unreachable"
    needs = frozenset({Need.OWN_NETWORK})

    def check(self, job: Job) -> None:
        need_peers(self, job)

    def arrange(self, setup: Setup) -> None:
        for node in setup.nodes[1:]:
            node.gives_up_early = True

    def inject(self, stage: Stage) -> str:
        stage.call(0, "drop_packets", sources=stage.addresses[1:], port=stage.master_port)
        if reaches(stage, 1, 0, stage.addresses[0], stage.master_port) or not reaches(stage, 1, 0, stage.addresses[0]):
            raise NotFired(f"the firewall does not drop port {stage.master_port}, and that alone")
        return f"node 1 reaches node 0, but not on port {stage.master_port}"

    @classmethod
    def draw(cls, dice: Dice) -> Keys:
        dice.require_all_nodes()
        dice.require_launch_by("MASTER_PORT")
        return {}
