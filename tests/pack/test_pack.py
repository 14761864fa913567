"""`faultbox pack`: nothing private gets in, and no finding gets lost."""

import gzip
import json
import pickle
import random
import shutil
import tarfile
from ipaddress import IPv4Address, ip_address

import pytest
from msgspec.structs import replace

from faultbox.detect import diagnose
from faultbox.model.evidence import NODE_FILE, read_node, write_node
from faultbox.pack import pack
from faultbox.plumbing.errors import InputError
from faultbox.plumbing.unpack import unpack
from faultbox.privacy.addresses import disguise
from faultbox.privacy.scrubber import Scrubber
from tests.conftest import ROOT
from tests.detect.state.simulation import Simulation, ddp, machine, without
from tests.detect.test_ras_forms import document
from tests.tiers import quick_first

TOKEN = "hf_" + "aB3" * 11
PRIVATE = [b"quince", b"falcon", b"orchard", b"192.168.7.1", TOKEN.encode()]


def scrubbed(text):
    scrubber = Scrubber()
    scrubber.learn(text)
    return scrubber.scrub(text)


def contents(archive):
    with tarfile.open(archive) as tar:
        return {member.name: tar.extractfile(member).read() for member in tar if member.isfile()}


def conclusions(path):
    return [(one.kind, one.role, one.rule, one.confidence, one.ranks, one.nodes) for one in diagnose([path]).findings]


@pytest.fixture
def case(tmp_path):
    """A skipped barrier, run by the user quince on the hosts falcon-0 and falcon-1."""
    simulation = Simulation([ddp(), ddp(), without(ddp(), "barrier", 3), ddp()])
    dumps = {rank: {"dump": simulation.dump(rank)} for rank in range(4)}
    for entry in (entry for end in dumps.values() for entry in end["dump"]["entries"]):
        entry["frames"][1]["filename"] = "/home/quince/job.py"
    evidence = simulation.write_evidence(tmp_path / "quince-run/evidence", ends=dumps)
    for index in range(2):
        folder = (evidence / f"node{index}").rename(evidence / f"falcon-{index}")
        write_node(folder, replace(read_node(folder / NODE_FILE), host=f"falcon-{index}.orchard.edu"))
        (folder / "launcher.log").write_text(f"quince on falcon-{index} dials 192.168.7.10 with {TOKEN}\n")
    (evidence.parent / "scenario.yaml").write_text("expect: [{kind: skipped-collective, ranks: [2]}]\n")
    return evidence.parent


def test_a_bundle_loses_its_names_and_keeps_its_findings(case, tmp_path):
    packed = pack([case], tmp_path / "out")
    everything = gzip.decompress(packed.archive.read_bytes()) + packed.archive.name.encode()
    assert [word for word in PRIVATE if word in everything] == []
    assert conclusions(packed.archive) == conclusions(case)
    [finding] = diagnose([packed.archive]).findings
    assert (finding.ranks, finding.hosts, packed.same_findings) == ([2], ["host-2"], True)
    log = contents(packed.archive)["user-1-run/evidence/host-2/launcher.log"].decode()
    assert log == f"user-1 on host-2 dials {disguise('192.168.7.10')} with secret-1\n"


def test_the_unpacked_bundle_replays(faultbox, case, tmp_path):
    done = faultbox("pack", case, "--out", tmp_path / "issue.tar.gz", "--format", "json")
    assert done.json["replaced"]["user"] == 1
    unpack(tmp_path / "issue.tar.gz", tmp_path / "unpacked")
    replayed = faultbox("replay", tmp_path / "unpacked", "--format", "json").json
    assert [result["verdict"] for result in replayed["scenarios"]] == ["pass"]


def test_a_wrong_subnet_still_shows_across_several_folders(tmp_path):
    folders = [tmp_path / f"from-node{index}" for index in range(3)]
    for index, folder in enumerate(folders):
        write_node(folder, machine(index, env={"GLOO_SOCKET_IFNAME": "eno1" if index == 1 else "eth0"}))
    [finding] = diagnose([pack(folders, tmp_path).archive]).findings
    assert (finding.rule, finding.nodes) == ("interface-off-subnet", [1])


@pytest.mark.parametrize("seed", range(3))
def test_disguised_addresses_share_as_many_leading_bits_as_before(seed):
    dice = random.Random(seed)
    for _ in range(200):
        one = IPv4Address("10.0.0.0") + dice.getrandbits(24)
        other = IPv4Address(int(one) ^ dice.getrandbits(dice.randint(1, 24)))
        aliases = [int(ip_address(disguise(str(address)))) for address in (one, other)]
        assert aliases[0] != int(one)
        assert (aliases[0] ^ aliases[1]).bit_length() == (int(one) ^ int(other)).bit_length()


@pytest.mark.parametrize(
    ("text", "private"),
    [
        ("falcon7:41:52 [0] NCCL INFO Bootstrap\nconnect to FALCON7.orchard.edu failed", "falcon|orchard"),
        ("  host      : falcon7\n\x1b[31mfalcon7\x1b[0m", "falcon"),
        ("srun: error: falcon7: task 3: Killed", "falcon"),
        ("torchrun --master-addr falcon7 train.py", "falcon"),
        ("on ip-10-1-2-3.ec2.internal", "10-1-2-3"),
        ("quince@falcon7:~/job$ ls /scratch/quince/", "quince|falcon"),
        (r"C:\Users\quince\job.py", "quince"),
        ("remote=[10.1.2.3]:4000 peer ::ffff:10.1.2.3<77>, to 10.1.2.3.", "10.1.2.3"),
        ("[fd12:3456::7]:29500 fe80::a00:27ff:fe4e:66a1%eth0 08:00:27:4e:66:a1", "3456|66a1|66:a1"),
        ("WANDB_API_KEY=0123456789abcdef\nlogged in with 0123456789abcdef", "0123456789"),
        ('{"password": "open (sesame)"} --hf-token swordfish', "open|sesame|swordfish"),
        ("Authorization: Bearer swordfish https://quince:hunter22@example.com/x", "swordfish|quince|hunter"),
        ("mail quince.p@orchard.edu", "quince|orchard"),
        ("-----BEGIN PRIVATE KEY-----\nMIIEvQIBADANBg\nkqhkiG9w0BAQEF\n-----END PRIVATE KEY-----\n", "MIIE|kqhk"),
    ],
)
def test_what_is_private_goes(text, private):
    result = scrubbed(text)
    assert [word for word in private.split("|") if word.lower() in result.lower()] == []
    assert result.count("\n") == text.count("\n")


@pytest.mark.parametrize(
    "text",
    [
        "127.0.0.1 0.0.0.0:29500 [::1] localhost 255.255.255.0 at 12:30:45",
        "nvidia-cublas-cu12==12.4.5.8 libcudnn.so.9.1.0.70 NCCL version 2.21.5",
        "c10::add c10d::ProcessGroupNCCL max_tokens=4096 tokenizer=llama eos_token='</s>' token=None",
        "node0:41:52 [0] NCCL INFO in /home/user/torch and /root/job.py: Root Cause",
    ],
)
def test_what_identifies_nobody_stays(text):
    assert scrubbed(text) == text


def test_other_forms_of_text_and_what_cannot_be_checked(tmp_path):
    folder = tmp_path / "logs"
    folder.mkdir()
    line = "/home/quince/skunkworks/job.py\n"
    (folder / "a.log.gz").write_bytes(gzip.compress(line.encode()))
    (folder / "b.log").write_bytes(line.encode("utf-16"))
    (folder / "c.json").write_text('{"path": "\\/home\\/\\u0071uince", "api_key": "swordfish"}')
    (folder / "trace_0").write_bytes(pickle.dumps({"pg_config": {}, "entries": [line * 9]})[:-20])
    (folder / "model.pt").write_bytes(b"\0" + line.encode())
    (folder / "link.log").symlink_to(folder / "b.log")
    packed = pack([folder], tmp_path, also=["skunkworks"])
    files = contents(packed.archive)
    assert gzip.decompress(files["logs/a.log.gz"]) == files["logs/b.log"] == b"/home/user-1/name-1/job.py\n"
    assert json.loads(files["logs/c.json"]) == {"path": "/home/user-1", "api_key": "secret-1"}
    assert "logs/trace_0" not in files
    link, model, dump = (reason.rpartition("/")[2] for reason in packed.left_out)
    assert (link, model) == ("link.log: it is a link", "model.pt: it is neither text nor a dump")
    assert dump.startswith("trace_0: ") and "cut short" in dump


def test_a_replacement_that_changes_the_findings_is_reported(tmp_path):
    (tmp_path / "job.log").write_text("OSError: [Errno 28] No space left on device\n")
    assert pack([tmp_path / "job.log"], tmp_path).same_findings
    assert not pack([tmp_path / "job.log"], tmp_path, also=["space", "Errno", "OSError"]).same_findings


def test_bad_input(case, tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "mine.tar.gz").write_bytes(b"mine")
    for paths, out, message in [
        ([tmp_path / "absent"], tmp_path, "no such file or folder"),
        ([tmp_path / "empty"], tmp_path, "nothing to pack"),
        ([case], tmp_path / "mine.tar.gz", "exists already"),
        ([case], case / "scenario.yaml", "cannot be written"),
    ]:
        with pytest.raises(InputError, match=message):
            pack(paths, out)
    assert (tmp_path / "mine.tar.gz").read_bytes() == b"mine"


@pytest.mark.parametrize("form", ["--wandb_key={}", "wandb_key: {}", "--wandb-key {}"])
def test_a_long_key_is_a_secret_in_lower_case_too(form):
    assert scrubbed(form.format("0123456789abcdef" * 2)) == form.format("secret-1")


def test_a_node_list_is_replaced():
    assert scrubbed("SLURM_JOB_NODELIST=falcon-b[03-04]") == "SLURM_JOB_NODELIST=host-1[03-04]"


@pytest.mark.parametrize("text", ["sort_key=validation_loss_smoothed", "numpy 2.1\nnvidia-cublas-cu12   12.4.5.8"])
def test_what_only_looks_private_stays(text):
    assert scrubbed(text) == text


def test_a_second_archive_never_replaces_the_first(tmp_path):
    for name in ("a.log", "b.log"):
        (tmp_path / name).write_text(f"this is {name}\n")
    first, second = (pack([tmp_path / name], tmp_path).archive for name in ("a.log", "b.log"))
    assert [list(contents(first)), list(contents(second))] == [["evidence/a.log"], ["evidence/b.log"]]
    with pytest.raises(InputError, match="exists already"):
        pack([tmp_path / "b.log"], first)
    assert list(contents(first)) == ["evidence/a.log"]


@pytest.mark.parametrize("pod", ["sumac-master-0", "sumac-worker-0", "sumac-3", "sumac"])
def test_an_alias_says_as_much_of_a_host_as_its_name(pod, tmp_path):
    """A local rank is a rank only on the job's first node."""
    line = f"[pod/{pod}/main] [default1]:torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB.\n"
    (tmp_path / "job.log").write_text(f"POD_NAME={pod}\n{line}")
    archive = pack([tmp_path / "job.log"], tmp_path).archive
    assert b"sumac" not in contents(archive)["evidence/job.log"]
    assert conclusions(archive) == conclusions(tmp_path / "job.log")


def test_a_user_who_is_named_after_a_word_of_the_error(tmp_path):
    (tmp_path / "job.log").write_text("/home/space/a.py\nOSError: [Errno 28] No space left on device\n")
    log = contents(pack([tmp_path / "job.log"], tmp_path).archive)["evidence/job.log"]
    assert log == b"/home/user-1/a.py\nOSError: [Errno 28] No space left on device\n"


@pytest.mark.parametrize(
    "log", quick_first(10, sorted(ROOT.glob("tests/fixtures/logs/*.log"))), ids=lambda log: log.stem
)
def test_every_stored_log_keeps_its_findings(tmp_path, log):
    assert conclusions(pack([log], tmp_path).archive) == conclusions(log)


def test_a_variable_in_a_kubernetes_object_and_an_argument_in_a_list(tmp_path):
    pod = {"env": [{"value": "1234x", "name": "DB_PASSWORD"}], "args": ["--user", "al"], "password": 7}
    (tmp_path / "object.json").write_text(json.dumps(pod))
    packed = json.loads(contents(pack([tmp_path / "object.json"], tmp_path).archive)["evidence/object.json"])
    assert packed == pod | {"env": [{"value": "secret-1", "name": "DB_PASSWORD"}], "args": ["--user", "user-1"]}


@pytest.mark.large
def test_a_log_of_many_hosts_and_blocks_shows_its_progress(tmp_path):
    lines = [f"falcon-{number:x}:41:52 [0] NCCL INFO {'.' * 200}\n" for number in range(10_000)]
    (tmp_path / "job.log").write_text("".join(lines))
    shown = {}
    packed = pack([tmp_path / "job.log"], tmp_path, show=lambda step, share: shown.setdefault(step, []).append(share))
    hosts = [line.partition(b":")[0] for line in contents(packed.archive)["evidence/job.log"].splitlines()]
    assert len(set(hosts)) == len(lines) and all(host.startswith(b"host-") for host in hosts)
    for step in ("reading", "replacing", "compressing"):
        assert shown[step] == sorted(shown[step]) and shown[step][-1] == 1 and len(set(shown[step])) > 2


def test_a_folder_of_bundles_replays_whatever_its_users_are_called(faultbox, case, tmp_path):
    (case / "evidence/falcon-0/launcher.log").write_text("/home/evidence/a /home/expect/a /home/launcher/a\n")
    for name in ("one-node", "other"):
        shutil.copytree(case, tmp_path / "results" / name)
    unpack(pack([tmp_path / "results"], tmp_path).archive, tmp_path / "unpacked")
    replayed = faultbox("replay", tmp_path / "unpacked", "--format", "json").json
    assert [result["verdict"] for result in replayed["scenarios"]] == ["pass", "pass"]


def test_a_ras_report_in_json_is_packed(tmp_path):
    (tmp_path / "ras.json").write_text(document(missing={"considered_dead": True}))
    packed = pack([tmp_path / "ras.json"], tmp_path)
    assert [(kind, ranks) for kind, *_, ranks, _ in conclusions(packed.archive)] == [("rank-stalled", [2])]
    assert b"10.0.0.1" not in b"".join(contents(packed.archive).values()).replace(disguise("10.0.0.1").encode(), b"")
