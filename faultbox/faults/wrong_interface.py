from faultbox.faults import Dice, Fault, Keys, Need, NotFired, Setup, Stage
from faultbox.faults.stage import joining_with, reaches
from faultbox.model.interface_names import INTERFACE_VARIABLE
from faultbox.model.job import DEAD_ENDS, ISOLATED, Index, Invalid, Job, NicName


class WrongInterface(Fault, tag="wrong-interface", kw_only=True, frozen=True):
    """One node is told to use an interface that its peers cannot reach, that is loopback, or that does not exist."""

    node: Index
    interface: NicName

    finding = "nic-mismatch"

    def _exists(self, job: Job) -> bool:
        return self.interface == "lo" or self.interface in job.nics_of(self.node)

    def check(self, job: Job) -> None:
        super().check(job)
        if self._exists(job) and job.nodes == 1:
            raise Invalid("interface", f"{self.interface} is no fault on one node, where every local address works")
        network = job.nics_of(self.node).get(self.interface, ISOLATED)
        peers = (job.nics_of(node).values() for node in range(job.nodes) if node != self.node)
        if network not in DEAD_ENDS and all(network in networks for networks in peers):
            raise Invalid("interface", f"{self.interface} is no fault: every peer reaches it on `{network}`")

    def arrange(self, setup: Setup) -> None:
        setup.nodes[self.node].interface = self.interface
        setup.hangs_in_init = True
        if self._exists(setup.job):
            setup.needs |= {Need.TRANSPORT, Need.SEPARATE_HOSTS}

    def inject(self, stage: Stage) -> None:
        nics = {nic["name"]: nic["addresses"] for nic in stage.call(self.node, "interfaces")}
        addresses = [address.split("/")[0] for address in nics.get(self.interface, ()) if ":" not in address]
        if not addresses:
            return
        for peer in (node for node in range(stage.job.nodes) if node != self.node):
            if not reaches(stage, peer, self.node, addresses[0]):
                if not reaches(stage, peer, self.node, stage.addresses[self.node]):
                    raise NotFired(f"node {peer} cannot reach node {self.node} on any interface")
                return
        raise NotFired(f"every peer reaches node {self.node} on {self.interface} ({addresses[0]})")

    def confirm(self, stage: Stage) -> str:
        # A job that has a transport of its own never joins a group, and its ranks' variables are all there is.
        used = joining_with(stage, self.node) or [
            rank.env for rank in stage.records[self.node].ranks if not rank.exit_code
        ]
        if not any(
            env.get(name, "").lstrip("=") == self.interface for env in used for name in INTERFACE_VARIABLE.values()
        ):
            raise NotFired(f"no rank of node {self.node} set out to use {self.interface}")
        flaw = "a peer cannot reach" if self._exists(stage.job) else "it does not have"
        return f"node {self.node} used {self.interface}, which {flaw}"

    @classmethod
    def draw(cls, dice: Dice) -> Keys:
        dice.require_peers()
        dice.require_launch_by()
        node = dice.node()
        return {"node": node, "interface": dice.pick(("ib9", "lo", *dice.job.nics_of(node)))}
