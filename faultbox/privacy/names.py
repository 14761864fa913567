"""Which users, hosts, accounts and projects a telltale's match names, and which names are public."""

import re
from collections.abc import Iterator
from itertools import takewhile

from faultbox.privacy.common_words import is_common
from faultbox.privacy.search import Telltale
from faultbox.privacy.settings import QUOTE, any_case, settings

NAME = r"\w(?:[\w.-]{0,251}\w)?"
HOST = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,252}"
WORD = r"[A-Za-z][A-Za-z0-9_.-]{0,252}"
START = r"(?<![\w.-])"
OPENING = rf"(?:{QUOTE})?"
_NO_CODE = r"(?![\w.]*[(\[](?!\d+\))|(?:self|args|opts?|os|cfg|config)\.)"

# Where software, its manuals and public models come from.
_PUBLIC_DOMAIN = re.compile(
    r"(?:^|\.)(?:(?:github|githubusercontent|gitlab|nvidia|docker|anaconda|ubuntu|stackoverflow|microsoft|google|amd"
    r"|intel|openai|slack|discord|comet|meta|facebook|apple|mellanox|schedmd|redhat)\.com|(?:pytorch|python|pypi|numpy"
    r"|pythonhosted|tensorflow|arxiv|debian|gnu|apache|kernel|open-mpi|w3|wikipedia|json-schema|kubeflow|telegram"
    r"|anaconda|bitbucket)\.org"
    r"|(?:wandb|lightning|deepspeed|vllm|neptune)\.ai|(?:huggingface|hf)\.co|comet\.ml|(?:readthedocs|kubernetes|k8s"
    r"|x-k8s|docker|ghcr|nvcr|quay|gcr|ray|pypa)\.io|(?:storage|www|oauth2)\.googleapis\.com)$"
    r"|^(?:s3|sts|ec2)(?:[.-][a-z]{2}-[a-z]+-\d)?\.amazonaws\.com$"
)
# Their customers have names below theirs.
_PROVIDERS = {"amazonaws", "windows", "azure", "azurecr", "wandb", "googleapis", "databricks", "sentry", "cloudapp"}
_MAIL_PROVIDERS = {"gmail", "outlook", "hotmail", "yahoo", "icloud", "proton", "protonmail"}
TOP_LEVEL = r"(?:com|org|edu|gov|mil|internal|intranet|lan|corp|svc|cluster\.local|(?:ac|edu|co|com|gov)\.[a-z]{2})"
# These also end a file's or an attribute's name.
DOUBTFUL_TOP_LEVEL = r"(?:net|io|ai|cloud|dev|local|localdomain|cluster|de|fr|ch|cn|jp|kr|uk|ca|eu|nl|se|fi|it|es|no)"
END_OF_DOMAIN = r"(?![^\W_]|[(-]|_\D|\.\w)"  # torchrun puts _PID after it.
_NO_HOST = re.compile(r"0x[0-9a-f]+|\d+[A-Za-z]{1,3}|fe80|.*\.(?:py|c|cc|cpp|cu|h|hpp|go|rs|log|json|yaml)")
_SOFTWARE_AND_DATA = re.compile(
    r"\w*(?:net|int|float|conv|norm|linear|text)|amd|arm|aarch|ppc|win|lib\w*|gfx|gcc|clang|cudnn|rocm|torch|nccl|ubuntu"
    r"|centos|rhel|cifar|coco|vgg|vit|yolov?|llama|gpt|top|half|double|crc|aes|rsa|iso|rfc|pep|avx|sse|cxx|cpp|glibc|dim"
    r"|block|frame|thread|signal|errno|line|seed|batch|shard|part|fold|test|exp|run|loss|stream|channel|ring|tree"
)
_COLUMNS = {
    **dict.fromkeys(["user", "username", "uid", "owner"], "user"),
    **dict.fromkeys(["account", "partition", "cluster", "qos", "group"], "account"),
    **dict.fromkeys(["node", "nodelist", "nodelist(reason)", "host", "hostname", "hostnames", "exec_host"], "host"),
    **dict.fromkeys(["namespace", "jobname"], "project"),
}
_PUBLIC_OWNERS = re.compile(
    r"pytorch|nvidia|microsoft|huggingface|google|facebook\w*|meta-llama|openai|mistralai|qwen|deepseek-ai|eleutherai"
    r"|allenai|bigscience|lightning-ai|deepspeedai|vllm-project|ray-project|dao-ailab|kubeflow|kubernetes|python|pypa"
    r"|hpcaitech|openbmb|bytedance|triton-lang|tensorflow|numpy|open-mpi|ofiwg|aws|library|rocm|horovod|wandb"
    r"|authorize|site|settings|docs|api|blog|guides|t|join|orgs",
    re.IGNORECASE,
)


def host(name: str) -> Iterator[tuple[str, str]]:
    """With its organisation, as `orchard` in `falcon7.cs.orchard.edu`, or its Kubernetes namespace."""
    name = name.strip(".-_")
    if is_common(name) or _PUBLIC_DOMAIN.search(name.lower()) or _NO_HOST.fullmatch(name):
        return
    yield "host", name
    if inside := re.search(r"([\w-]+)\.(?:svc|pod)(?:\.|$)", name):
        yield "project", inside[1]
    elif domain := re.search(rf"([\w-]+)\.(?:{TOP_LEVEL}|{DOUBTFUL_TOP_LEVEL})$", name):
        yield from organisation(domain[1])


def organisation(label: str) -> Iterator[tuple[str, str]]:
    if len(label) > 3 and label not in _PROVIDERS | _MAIL_PROVIDERS:
        yield "account", label


def hosts(names: str) -> Iterator[tuple[str, str]]:
    """A list, in which Slurm writes `falcon[01-04]` for four."""
    for name, numbers in re.findall(r"([A-Za-z0-9][\w.-]*)(\[[\d,-]+\][\w.-]*)?", names):
        yield from [("hosts", name)] if numbers else host(name)


def likely_hosts(names: str) -> Iterator[tuple[str, str]]:
    """A graph has nodes too, and a pointer an address."""
    if re.search(r"[\d-]|\.\w+\.", names) and "_" not in names:
        yield from hosts(names)


def likely_among(words: str) -> Iterator[tuple[str, str]]:
    for word in words.split():
        yield from likely_hosts(word)


def line_prefix(name: str) -> Iterator[tuple[str, str]]:
    if not is_common(name.rstrip("0123456789-")) or re.search(r"\d\d$", name):
        yield from likely_hosts(name)


def shaped_like_hosts(name: str) -> Iterator[tuple[str, str]]:
    """Small letters with a number, as in falcon7, gpu-a3 or r2n14."""
    if len(name) > 4 and re.fullmatch(r"[a-z][a-z-]*\d[a-z\d-]*(?:\.[a-z][a-z\d-]*)*|[a-z]+-[a-z-]*\d*\.[a-z.]+", name):
        yield from host(name)


def numbered_word(word: str) -> Iterator[tuple[str, str]]:
    stem = word.rstrip("0123456789")
    if not (is_common(stem) or _SOFTWARE_AND_DATA.fullmatch(stem)):
        yield from shaped_like_hosts(word)


def shaped_among(words: str) -> Iterator[tuple[str, str]]:
    for word in words.replace(",", "").split():
        yield from shaped_like_hosts(word)


def columns(table: str) -> Iterator[tuple[str, str]]:
    """What sacct, squeue, ps and kubectl print below a heading such as USER."""
    parting = "|" if "|" in table.partition("\n")[0] else None
    heading, *rows = (
        line.replace("NOMINATED ", "").replace(" GATES", "").split(parting) for line in table.splitlines()
    )
    for row in takewhile(lambda row: len(row) >= len(heading), rows):
        for title, cell in zip(heading, map(str.strip, row), strict=False):
            if (kind := _COLUMNS.get(title.strip().lower())) and re.fullmatch(r"\w[\w.,\[\]+-]*", cell):
                yield from hosts(cell) if kind == "host" else [(kind, cell)]


def repository(path: str) -> Iterator[tuple[str, str]]:
    """OWNER/NAME, of code, a model, an image or a tracker's project."""
    owner, *rest = path.removesuffix(".git").split("/")
    if not _PUBLIC_OWNERS.fullmatch(owner):
        yield "account", owner
        yield from (("project", name) for name in rest[:1])


def image(reference: str) -> Iterator[tuple[str, str]]:
    first, _, rest = reference.replace("#", "/").partition("/")  # Enroot writes # after the registry.
    if "." in first or ":" in first:
        yield from host(first.partition(":")[0])
        reference = rest
    yield from repository(reference) if "/" in reference else [("project", reference)]


def person(name: str) -> Iterator[tuple[str, str]]:
    return (("user", part) for part in re.findall(r"\w[\w.'-]*\w", name))


def email(address: str) -> Iterator[tuple[str, str]]:
    user, _, domain = address.partition("@")
    if not (is_common(user) and _PUBLIC_DOMAIN.search(domain)):
        yield from [("email", address), ("user", user.partition("+")[0])]
        yield from host(domain) if domain.partition(".")[0] not in _MAIL_PROVIDERS else ()


def given(names: str, kind: str) -> list[Telltale]:
    value = rf"{OPENING}{_NO_CODE}(?P<{kind}>[^\W\d](?:[\w.-]{{0,251}}\w)?|\d{{3,12}}[A-Za-z_-][\w-]{{0,99}})"
    return [Telltale(pattern) for pattern in settings(any_case(names), value)]
