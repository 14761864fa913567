"""What gives away a user, a host, an account or a project."""

import re
from collections.abc import Iterator
from itertools import takewhile

from faultbox.privacy.common_words import is_common
from faultbox.privacy.search import Telltale
from faultbox.privacy.settings import QUOTE, any_case, settings

NAME = r"\w(?:[\w.-]{0,251}\w)?"
HOST = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,252}"
_WORD = r"[A-Za-z][A-Za-z0-9_.-]{0,252}"
_START = r"(?<![\w.-])"
_OPENING = rf"(?:{QUOTE})?"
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
_TOP_LEVEL = r"(?:com|org|edu|gov|mil|internal|intranet|lan|corp|svc|cluster\.local|(?:ac|edu|co|com|gov)\.[a-z]{2})"
# These also end a file's or an attribute's name.
_DOUBTFUL_TOP_LEVEL = r"(?:net|io|ai|cloud|dev|local|localdomain|cluster|de|fr|ch|cn|jp|kr|uk|ca|eu|nl|se|fi|it|es|no)"
_END_OF_DOMAIN = r"(?![^\W_]|[(-]|_\D|\.\w)"  # torchrun puts _PID after it.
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
    elif domain := re.search(rf"([\w-]+)\.(?:{_TOP_LEVEL}|{_DOUBTFUL_TOP_LEVEL})$", name):
        yield from _organisation(domain[1])


def _organisation(label: str) -> Iterator[tuple[str, str]]:
    if len(label) > 3 and label not in _PROVIDERS | _MAIL_PROVIDERS:
        yield "account", label


def _hosts(names: str) -> Iterator[tuple[str, str]]:
    """A list, in which Slurm writes `falcon[01-04]` for four."""
    for name, numbers in re.findall(r"([A-Za-z0-9][\w.-]*)(\[[\d,-]+\][\w.-]*)?", names):
        yield from [("hosts", name)] if numbers else host(name)


def _likely_hosts(names: str) -> Iterator[tuple[str, str]]:
    """A graph has nodes too, and a pointer an address."""
    if re.search(r"[\d-]|\.\w+\.", names) and "_" not in names:
        yield from _hosts(names)


def _likely_among(words: str) -> Iterator[tuple[str, str]]:
    for word in words.split():
        yield from _likely_hosts(word)


def _line_prefix(name: str) -> Iterator[tuple[str, str]]:
    if not is_common(name.rstrip("0123456789-")) or re.search(r"\d\d$", name):
        yield from _likely_hosts(name)


def _shaped_like_hosts(name: str) -> Iterator[tuple[str, str]]:
    """Small letters with a number, as in falcon7, gpu-a3 or r2n14."""
    if len(name) > 4 and re.fullmatch(r"[a-z][a-z-]*\d[a-z\d-]*(?:\.[a-z][a-z\d-]*)*|[a-z]+-[a-z-]*\d*\.[a-z.]+", name):
        yield from host(name)


def _numbered_word(word: str) -> Iterator[tuple[str, str]]:
    stem = word.rstrip("0123456789")
    if not (is_common(stem) or _SOFTWARE_AND_DATA.fullmatch(stem)):
        yield from _shaped_like_hosts(word)


def _shaped_among(words: str) -> Iterator[tuple[str, str]]:
    for word in words.replace(",", "").split():
        yield from _shaped_like_hosts(word)


def _columns(table: str) -> Iterator[tuple[str, str]]:
    """What sacct, squeue, ps and kubectl print below a heading such as USER."""
    parting = "|" if "|" in table.partition("\n")[0] else None
    heading, *rows = (
        line.replace("NOMINATED ", "").replace(" GATES", "").split(parting) for line in table.splitlines()
    )
    for row in takewhile(lambda row: len(row) >= len(heading), rows):
        for title, cell in zip(heading, map(str.strip, row), strict=False):
            if (kind := _COLUMNS.get(title.strip().lower())) and re.fullmatch(r"\w[\w.,\[\]+-]*", cell):
                yield from _hosts(cell) if kind == "host" else [(kind, cell)]


def _repository(path: str) -> Iterator[tuple[str, str]]:
    """OWNER/NAME, of code, a model, an image or a tracker's project."""
    owner, *rest = path.removesuffix(".git").split("/")
    if not _PUBLIC_OWNERS.fullmatch(owner):
        yield "account", owner
        yield from (("project", name) for name in rest[:1])


def _image(reference: str) -> Iterator[tuple[str, str]]:
    first, _, rest = reference.replace("#", "/").partition("/")  # Enroot writes # after the registry.
    if "." in first or ":" in first:
        yield from host(first.partition(":")[0])
        reference = rest
    yield from _repository(reference) if "/" in reference else [("project", reference)]


def _person(name: str) -> Iterator[tuple[str, str]]:
    return (("user", part) for part in re.findall(r"\w[\w.'-]*\w", name))


def _email(address: str) -> Iterator[tuple[str, str]]:
    user, _, domain = address.partition("@")
    if not (is_common(user) and _PUBLIC_DOMAIN.search(domain)):
        yield from [("email", address), ("user", user.partition("+")[0])]
        yield from host(domain) if domain.partition(".")[0] not in _MAIL_PROVIDERS else ()


def _given(names: str, kind: str) -> list[Telltale]:
    value = rf"{_OPENING}{_NO_CODE}(?P<{kind}>[^\W\d](?:[\w.-]{{0,251}}\w)?|\d{{3,12}}[A-Za-z_-][\w-]{{0,99}})"
    return [Telltale(pattern) for pattern in settings(any_case(names), value)]


_ONE_HOST = rf"(?:{_WORD}|[0-9a-f]{{12}}\b)(?:\[[\d,-]{{1,999}}\][\w.-]{{0,99}})?(?::\d{{1,5}})?"
_MORE_HOSTS = rf"(?:(?:[,;@]\.?|{QUOTE}, ?{QUOTE}){_ONE_HOST}(?![\w.-]|(?:{QUOTE})?[=:]))"
_HOSTS = rf"\[?{_OPENING}\.?(?!(?:self|args|opts?|os|cfg|config)\.|[\w.]*\(|\w+://)(?P<hosts>{_ONE_HOST}{_MORE_HOSTS}{{0,999}})"
_HOST_NAMES = any_case(
    "host hosts host_names? node_names? node_list master_addr(?:ess)? master_ip main_process_ip rdzv_endpoint pod_name"
    " computer_name head_node(?:_ip)? host_ip instance_id no_proxy alloc_node:sid"
)
_VAGUE_HOST_NAMES = any_case("nodes? addr address endpoint server machine pod peer exclude instance")
_ACCOUNT_NAMES = (
    "account account_name account_id entity org organi[sz]ation org_id team tenant tenant_id subscription_id"
    " cluster cluster_name group_id partition qos reservation queue_name wckey aws_profile"
)
_PROJECT_NAMES = (
    "namespace project project_name project_id bucket bucket_name workspace job_name experiment_name run_name"
    " submission_id claim_name exp_name run_group wandb_name wandb_group study_name"
)

_NUMBERED_HOST = r"[a-z][a-z-]{0,60}\d[a-z\d-]{0,60}"
_MACHINE = r"(?:gpu|node|dgx|hgx|compute|login|[abhv][1-8]00)"
_OF_A_HOST = any_case("hosts? host_name nodes? node_list master server peer getaddrinfo lookup resolve known")
_IP = r"\d{1,3}(?:\.\d{1,3}){3}"

NAME_TELLTALES = [
    # Users
    *_given("user user_name user_id logname login owner author actor creator created_by submitter", "user"),
    Telltale(rf"(?:/home\w{{0,2}}/|/[Uu]sers/|%2[Ff]home%2[Ff]|/~|/var/(?:spool/)?mail/)(?P<user>{NAME})"),
    Telltale(r"Users(?:\\{1,4}|/)(?P<person>\w[\w.'-]{0,60}(?: [A-Z][\w.'-]{0,60}){0,3})(?=[\\/])", person=_person),
    Telltale(r"\\Users\\{1,4}(?P<person>\w[\w.-]{0,60})", person=_person),
    Telltale(
        rf"(?:(?i:cancelled by|submitted by|quotas for use?r) (?!user )|(?:publickey|password) for (?=\S+ from )"
        rf"|whoami\r?\n|(?<!\S)~(?=[a-z]\w+/)|torchinductor_|pytest-of-|debug-cli\."
        rf"|sudo: +(?=\S+ : )|Hi (?=\S+! You)|hsperfdata_"
        rf"|[Ll]ogged in as:? |(?:for|by|as|show|add) user [\"'<]?)(?P<user>{NAME})"
    ),
    Telltale(rf"(?:[Uu]ser (?=\S+ (?:has|is|was|does) )|(?:by|cc|[Tt]hanks,?) @)(?P<user>{NAME})"),
    Telltale(r":x:\d{1,10}:\d{1,10}:(?P<person>[A-Z][\w .'-]{1,60})[:,]", person=_person),  # /etc/passwd
    Telltale(r"(?:Dear|Hi|Hello) (?P<person>[A-Z][a-z]{1,30}(?: [A-Z][\w'-]{1,30}){1,2}),", person=_person),
    Telltale(rf"logged in as: {NAME} \((?P<account>{NAME})\)"),
    Telltale(rf"[Uu]ser {QUOTE}(?!system:)(?P<user>{NAME})[\\\"'@]"),
    Telltale(rf"(?:[ug]id=|groups=|\),)\d{{1,10}}\((?P<user>{NAME})\)"),  # id
    Telltale(rf"[r-][w-][xsStT-][r-][w-][xsStT-][.+@]? +\d+ (?P<user>{NAME}) +(?P<account>{NAME}) +\d"),  # ls -l
    Telltale(r"^(?P<user>[a-z][\w.+-]{1,31}) +\d+ +(?:\d+\.\d +\d+\.\d +\d+ +\d+ |\d+ +\d+ \S+ (?:\?|pts/))"),  # ps
    Telltale(rf"User/Group: (?P<user>{NAME})/(?P<account>{NAME})"),  # seff
    Telltale(rf"^ *\d+ (?P<user>{NAME})\+? +(?:\d\d|rt) +-?\d+ +[\d.]+[gmt]? +[\d.]+[gmt]? "),  # top
    Telltale(rf"^\S+ +\d+ +(?P<user>{NAME}) +\w+ +(?:IPv[46]|REG|CHR|DIR) "),  # lsof
    Telltale(rf"^(?P<user>{NAME}) +(?:pts/|tty)\d"),  # who
    Telltale(rf"(?:uid|cn|CN)=(?P<user>{NAME}),(?i:ou|dc)=|,(?:dc|DC)=(?P<label>{NAME})(?=,)", label=_organisation),
    Telltale(r"(?<![\w\\])[A-Z]{3,15}\\{1,2}(?![nrtxu])(?P<user>[a-z][\w.-]{2,30})(?![\w\\])"),  # DOMAIN\user
    Telltale(rf"(?:On branch |origin/|refs/heads/)(?!feat|fix|bug|hotfix|release|gh/)(?P<user>{NAME})/"),
    Telltale(r"(?:Author|Committer|-by|From|To|Cc): +\"?(?P<person>\w[\w .'-]{1,60})\"? <", person=_person),
    *(
        Telltale(pattern, person=_person)
        for pattern in settings(
            any_case("author_name committer_name full_name first_name last_name"),
            rf"{_OPENING}(?P<person>[A-Z][\w.'-]{{1,60}}(?: [A-Z][\w.'-]{{1,60}}(?![\w=])){{0,3}})",
        )
    ),
    Telltale(  # squeue
        rf"^ *\d[\d_]* +(?P<account>{NAME}) +(?P<project>\S+) +(?P<user>{NAME}) +(?:R|PD|CG|RUNNING|PENDING) +[\d:-]+"
        r"(?: +[\d:-]+){1,2} +(?P<hosts>\w\S*)?",
        hosts=_hosts,
    ),
    Telltale(
        r"(?<![\w.+-])(?P<email>\w[\w.+-]{0,63}@(?:[A-Za-z0-9-]{1,63}\.){1,6}[A-Za-z]{2,20})(?![\w-])",
        landmark=r"@[\w.-]+",
        email=_email,
    ),
    # A prompt, ssh or scp
    Telltale(
        rf"{_START}(?P<user>{NAME})@(?P<hosts>{HOST})(?:(?:\x1b\[[\d;]*m)*:|'s | [~/\w.-]{{1,99}} ?[\]$%#>])",
        hosts=_hosts,
    ),
    Telltale(rf"(?:ssh|scp|rsync|sftp) (?:[^\n@]{{0,200}} )?(?P<user>{NAME})@(?P<hosts>{HOST})", hosts=_hosts),
    Telltale(rf"://(?P<user>{NAME})(?::[^\s/]{{0,400}})?@(?P<hosts>{HOST})", hosts=_hosts),
    Telltale(
        rf"(?:(?:login|curl|squeue|sacct|scancel|qstat|bjobs|pkill|pgrep)\b[^\n]{{0,200}}? -u [\"']?"
        rf"|(?:sudo|ps|top|quota) -u |ssh -l |\bsu (?:-l? )?|chown (?:-\w+ )?)(?P<user>{NAME})"
    ),
    Telltale(rf"(?:chown (?:-\w+ )?[\w.-]{{0,99}}:|chgrp (?:-\w+ )?)(?P<account>{NAME})"),
    Telltale(rf"^\((?P<project>(?!base\)|\.?v?env\)){NAME})\) \[?[\w.-]{{1,99}}@"),  # The environment, in a prompt.
    Telltale(rf"machine (?P<hosts>{HOST})\s+login (?P<user>{NAME})", hosts=_hosts),  # .netrc
    Telltale(
        r"^(?P<long>[\w %/|():-]{0,200}(?:USER|User|Account|ACCOUNT|NODE|NodeList|NAMESPACE|HOST)"
        r"[\w %/|():-]{0,200}\r?\n"
        r"(?:[^\n]{1,400}\n){0,99}[^\n]{0,400})",
        long=_columns,
    ),
    # Hosts
    Telltale(r"(?:pods?|nodes?)/(?<![\w-]node/)(?P<hosts>[a-z][a-z\d.-]{0,252})(?!\w)", hosts=_likely_hosts),
    Telltale(r"[(\[ ](?P<hosts>[a-z]{2,30}-[a-z-]{0,40}\d[a-z\d-]{0,40})(?:[)\]]|: )", hosts=_shaped_like_hosts),
    Telltale(r"\[(?P<hosts>[a-z][a-z-]{0,60}\d+):\d+/", hosts=_shaped_like_hosts),
    Telltale(rf" @ (?P<hosts>{_NUMBERED_HOST})(?![\w.(\[-])", hosts=_shaped_like_hosts),
    # In any wording, a few words after a word for a host.
    Telltale(
        rf"{_OF_A_HOST}(?: [a-z]{{2,12}}){{0,3}}[ :=]{{1,20}}[\"'<(\[]?"
        rf"(?P<words>{_NUMBERED_HOST}(?:,? {_NUMBERED_HOST}){{0,999}})(?![\w/(=-]|\.\w)",
        words=_shaped_among,
    ),
    # In the prefix that a program gives its lines: after the time, or beside the rank.
    Telltale(
        rf"\d(?:(?<=:\d\d:\d\d)|(?<=:\d\d[.,]\d{{3}})|(?<=:\d\d\.\d{{6}}))Z?\]? "
        rf"(?:[|-] )?\[?(?P<hosts>{_NUMBERED_HOST})[ \]:]",
        hosts=_shaped_like_hosts,
    ),
    Telltale(rf"\[(?P<hosts>{_NUMBERED_HOST})[\]\[ ,|/]{{1,3}}(?i:rank)", hosts=_shaped_like_hosts),
    Telltale(rf"{any_case('rank')}[ =]?\d+[\]\[ ,|/]{{1,3}}(?P<hosts>{_NUMBERED_HOST})\]", hosts=_shaped_like_hosts),
    # In the names that TensorBoard, torch's profiler and the kernel give their files.
    Telltale(rf"[A-Z][a-z]{{2}}\d\d_\d\d-\d\d-\d\d_(?P<hosts>{_WORD})", hosts=_hosts),
    Telltale(r"(?P<hosts>[A-Za-z][A-Za-z\d.-]{0,252})_\d+\.\d+\.pt\.trace", hosts=_hosts),
    Telltale(rf"core\.(?P<hosts>{_NUMBERED_HOST})\.\d", hosts=_shaped_like_hosts),
    Telltale(
        rf"(?:hostname(?: -[fs])?\r?\n(?=\S+\r?$)|(?:Master|Head) node: |DISPLAY=|\"MF0;)(?P<hosts>{_WORD})",
        hosts=_hosts,
    ),
    Telltale(rf"lookup (?P<hosts>{_WORD})(?: on \d|: no such host)", hosts=_hosts),  # Go
    Telltale(r"^(?P<hosts>[a-z][a-z\d.-]{2,252}) +\d+/\d+ +[A-Z][\w:/]+ +\d+ ", hosts=_hosts),  # kubectl get pods
    Telltale(
        rf"(?:host|host\(s\)) <(?:\d+\*)?(?P<hosts>{_WORD})>|(?:queue|cluster|[Pp]roject) <(?P<account>{NAME})>",
        hosts=_hosts,
    ),  # LSF
    # By their form alone: a Slurm range, a Cray's names, and a numbered name with a word for a machine in it.
    Telltale(rf"{_START}(?P<hosts>[a-z][a-z\d-]{{2,60}}\[\d+(?:-\d+|(?<=0\d),\d+)[\d,-]{{0,999}}\])", hosts=_hosts),
    Telltale(  # Any word that stands alone and ends in a number of several digits, unless software is known by it.
        r"(?:^|[ :=])(?![a-f\d]+\b)(?P<word>[a-z]{3,30}\d{2,4})(?=[\s:,$]|[./]\d|\.?$)", word=_numbered_word
    ),
    Telltale(rf"on node (?P<hosts>{_WORD})(?: exited|\r?$)", hosts=_hosts),  # mpirun
    Telltale(r"(?P<host>nid\d{5,6}|x\d{4}c\ds\d{1,2}b\dn\d)\b"),
    Telltale(
        rf"{_START}(?P<hosts>(?:[a-z][a-z\d]{{0,30}}-){{1,4}}{_MACHINE}(?:-[a-z]{{0,9}})?\d{{1,5}})(?![\w-]|\.\w)",
        landmark=rf"-{_MACHINE}(?:-[a-z]{{0,9}})?\d+",
        hosts=_hosts,
    ),
    Telltale(
        rf"{_START}(?P<hosts>{_WORD})(?: kernel: |: tasks? \d[\d,-]*: | +(?:Not)?Ready\S* +<none>)", hosts=_likely_hosts
    ),
    Telltale(rf"HOSTS=[\"']?(?P<hosts>{_WORD}(?: [\w.-]{{1,99}}(?![\w.=-])){{1,999}})", hosts=_likely_among),  # LSF
    Telltale(rf"^(?P<hosts>{_NUMBERED_HOST}): (?:ssh|bash|Warning)\b", hosts=_shaped_like_hosts),
    Telltale(
        rf" (?:on|from|to|at|via) '?(?P<hosts>{_NUMBERED_HOST})(?![\w/(=-]|\.\w| import)", hosts=_shaped_like_hosts
    ),
    Telltale(
        rf"(?<![\w./-])(?P<hosts>{_NUMBERED_HOST})(?::\d{{4,5}}(?:[^\w:.]|$)| ?[(\[/]{_IP})",
        landmark=rf"[:(\[/](?=\d{{4,5}}(?![\w:.])|{_IP})",
        hosts=_shaped_like_hosts,
    ),
    Telltale(r"\.\d{1,3}\.\d{1,3}\.\d{1,3}(?:\t| {2,40})(?P<hosts>[a-z][\w.-]{3,99})(?!\S)", hosts=_likely_hosts),
    Telltale(rf"^{_IP}[ \t]+(?P<hosts1>{_WORD})(?: (?P<hosts2>{_WORD}))?\r?$", hosts=_hosts),  # /etc/hosts
    Telltale(r"(?:^|mount\S* (?:.* )?)(?P<hosts>[a-z][\w.-]{2,99}):/\w", hosts=_likely_hosts),  # NFS
    Telltale(r"[._-](?P<hosts>[a-z][a-z-]*\d[a-z\d-]*)\.\d{3,7}\.(?:log|txt|out)\b", hosts=_shaped_like_hosts),
    Telltale(rf"(?:resolve '|Permanently added '\[?|Last login: [^\n]{{20,30}} from )(?P<hosts>{_WORD})", hosts=_hosts),
    *(Telltale(pattern, hosts=_hosts) for pattern in settings(_HOST_NAMES, _HOSTS)),
    *(Telltale(pattern, hosts=_likely_hosts) for pattern in settings(_VAGUE_HOST_NAMES, _HOSTS)),
    Telltale(
        rf"(?:(?<![\w.-])|(?<=\\n))(?P<hosts>{HOST}):\d+:\d+ \[\d+\] ", landmark=r":(?=\d+:\d+ \[\d+\] )", hosts=_hosts
    ),  # NCCL
    Telltale(rf"\[(?P<hosts>{_WORD}) ?:\d{{1,9}}(?: {{0,9}}:\d+){{0,2}}\] ", hosts=_likely_hosts),  # Open MPI
    Telltale(r"^\[(?P<hosts>[A-Za-z][\w-]{0,62}):\d{3,9}(?: {0,9}:\d+){0,2}\]", hosts=_hosts),
    Telltale(rf"\[(?P<hosts>{_WORD})\]:\d{{2,5}}\b", hosts=_hosts),  # c10d and Gloo
    Telltale(rf"(?:connect to|addresses of|server on) [(\[]'?(?P<hosts>{_WORD})'?[,\]:]", hosts=_hosts),
    Telltale(rf"srun: error: (?P<hosts>{_ONE_HOST}(?:,{_ONE_HOST}){{0,999}}): task", hosts=_hosts),
    Telltale(r"(?:slurmstepd-|\d ON |The node '|tfevents\.\d{9,10}\.(?=[\w-]+\.\d))(?P<hosts>[\w-]+)", hosts=_hosts),
    Telltale(rf"tfevents\.\d{{9,10}}\.(?P<hosts>{_WORD}?)(?:\.\d+){{0,2}}(?![\w.-])", hosts=_hosts),
    Telltale(rf"(?:peer|to|from) (?P<hosts>{_WORD})<\d", hosts=_hosts),
    Telltale(rf"(?:\[pod/|Linux (?=\S+ \d+\.\d+\.\d)|resolve host(?:name)?:? )(?P<hosts>{_WORD})", hosts=_hosts),
    Telltale(
        rf"{any_case('host hostname node nodes pod pods machine server controller')} [\"']?(?P<hosts>{_ONE_HOST})",
        hosts=_likely_hosts,
    ),
    Telltale(
        rf"(?:[Rr]unning on|[Ff]ailure on|[Cc]onnect(?:ing|ed|ion)? to|ssh|mpirun.* -H|-w) "
        rf"(?P<hosts>{_ONE_HOST}{_MORE_HOSTS}{{0,999}})",
        hosts=_likely_hosts,
    ),
    Telltale(
        r"^(?P<hosts>[A-Za-z][\w.-]{0,60}\d): +(?:\[|Traceback|File |\w+Error|[EWI]\d{4} )", hosts=_line_prefix
    ),  # pdsh
    Telltale(rf"^[A-Z][a-z]{{2}} [ \d]\d \d\d:\d\d:\d\d (?P<hosts>{HOST}) [^\s:]+:", hosts=_hosts),  # syslog
    Telltale(rf"[+-]\d\d:?\d\d (?P<hosts>{_WORD}) (?:kernel|[a-z][\w.-]{{1,40}}\[\d+\]): ", hosts=_hosts),  # journalctl
    Telltale(
        rf"{_START}(?P<hosts>{_WORD})(?: slots=\d|{QUOTE}: \[0(?:, \d+){{0,15}}\][,}}](?<!: \[0\],))", hosts=_hosts
    ),
    Telltale(rf"assigned (?P<project>{NAME})/(?P<hosts1>{HOST}) to (?P<hosts2>{HOST})", hosts=_hosts),
    Telltale(r"[Pp]od \\?\"?(?P<project>[a-z][a-z\d-]{1,62})/(?P<hosts>[a-z][a-z\d]*-[a-z\d-]+)", hosts=_hosts),
    Telltale(rf"://(?<!s3://)(?<!gs://)(?P<hosts>{_WORD})", hosts=_hosts),
    Telltale(
        rf"{_START}(?P<hosts>(?:[A-Za-z0-9][\w-]{{0,62}}\.){{1,8}}{_TOP_LEVEL}){_END_OF_DOMAIN}",
        landmark=rf"\.{_TOP_LEVEL}{_END_OF_DOMAIN}",
        hosts=_hosts,
    ),
    Telltale(
        rf"{_START}(?P<hosts>(?:[A-Za-z0-9][A-Za-z0-9-]{{0,62}}\.){{2,8}}{_DOUBTFUL_TOP_LEVEL}){_END_OF_DOMAIN}",
        landmark=rf"\.{_DOUBTFUL_TOP_LEVEL}{_END_OF_DOMAIN}",
        hosts=_line_prefix,
    ),
    Telltale(r"(?P<host>ip(?:-\d{1,3}){4}|i-0[0-9a-f]{16}|gke-[a-z0-9-]{9,60}|aks-[a-z0-9]{1,12}-\d{8}-vmss\w{6})\b"),
    # Accounts and projects
    Telltale(rf"Pulling from (?P<repository>{NAME}/{NAME})", repository=_repository),
    *_given(_ACCOUNT_NAMES, "account"),
    *_given(_PROJECT_NAMES, "project"),
    Telltale(rf"(?:SBATCH|sbatch|srun|salloc|PBS|qsub)(?: [^\n]{{0,200}}?)? -A ?(?P<account>{NAME})"),
    Telltale(rf"#(?:SBATCH|BSUB|PBS|\$) +-(?:[pqP] ?(?P<account>{NAME})|[JN] (?P<project>(?!\d){NAME}))"),
    Telltale(rf"SBATCH +-J(?P<project>{NAME})"),
    Telltale(
        rf"{any_case('account partition cluster organi[sz]ation resource_group')} {QUOTE}(?P<account>{NAME}){QUOTE}"
    ),
    Telltale(
        rf"{any_case('project experiment bucket workspace persistentvolumeclaim')}(?: with name| named)?[ (]"
        rf"{QUOTE}(?P<project>{NAME}){QUOTE}"
    ),
    Telltale(
        rf"(?:job\.batch|\.kubeflow\.org|\.x-k8s\.io|\.ray\.io)/(?P<project>{NAME}) (?:created|deleted|configured)"
    ),
    Telltale(rf"(?://s3[\w.-]{{0,30}}\.amazonaws|//storage\.googleapis)\.com/(?P<project>{NAME})"),
    Telltale(rf"projects/(?P<project>{NAME})/(?:zones|regions|locations|global|secrets)/"),
    Telltale(rf"View run (?P<project>{NAME}) at"),
    Telltale(rf"(?:load_dataset|from_pretrained)\({QUOTE}(?P<repository>{NAME}/{NAME}){QUOTE}", repository=_repository),
    Telltale(rf"(?:kubectl|helm)\b[^\n]{{0,200}}? -n[ =](?P<project>{NAME})"),
    Telltale(
        rf"(?:namespaces? {QUOTE}|in namespace |(?:on|to|from|in) bucket (?=[a-z])|current-context: |use-context "
        rf"|Job_id=\d+ Name=|set project |Syncing run |namespaces/|/projects/"
        rf"|/resource[Gg]roups/|serviceaccount:)(?P<project>{NAME})"
    ),
    Telltale(
        rf"arn:aws[\w-]*:[\w-]+:[\w-]*:(?P<id>\d{{12}})?:(?:[\w-]+[/:])?(?P<account>{NAME})(?:/(?P<user>{NAME}))?"
    ),
    Telltale(r"(?P<id>\d{12})\.dkr\.|(?i:account)(?i:[_ -]?id)?[\"':= ]{1,6}(?P<id2>\d{12})\b"),
    Telltale(rf"(?:s3[an]?|gs|gcs|oss|az|abfss?|wasbs?|r2|oci|cos)://(?P<project>{NAME})"),
    Telltale(
        r"(?:(?:wandb\.(?:ai|io)|comet\.(?:ml|com)|neptune\.ai|(?:huggingface|hf)\.co(?:/api)?|git(?:hub|lab)[\w.-]*\.\w+"
        rf"|ghcr\.io|gcr\.io|nvcr\.io|docker\.io|quay\.io|pkg\.dev)[/:]|hf://)(?:(?:datasets|models|spaces|repos)/)?"
        rf"(?P<repository>{NAME}(?:/{NAME})?)",
        repository=_repository,
    ),
    Telltale(rf"[/:](?P<repository>{NAME}/{NAME})(?:/runs/[a-z0-9]{{8}}\b|\.git\b|/_git/)", repository=_repository),
    Telltale(r"(?:vpc|subnet|sg|fs|vol|snap|ami|eni|cr)-(?P<id>0[0-9a-f]{16})"),
    Telltale(rf"(?:@(?:o2ib|tcp)\d{{0,3}}:/|[Aa]llocation (?=[A-Z-]{{2,9}}\d{{4}}))(?P<account>{NAME})"),
    Telltale(
        rf"Error: (?P<repository>{NAME}/{NAME}) (?:is not a local folder|does not appear)", repository=_repository
    ),
    Telltale(r"(?:models|datasets)--(?P<owner>\w[\w.]*(?:-[\w.]+)*)--", owner=_repository),
    *(
        Telltale(pattern, repository=_repository)
        for pattern in settings(
            any_case("repo_id name_or_path model model_id model_name dataset dataset_name"),
            rf"{_OPENING}(?P<repository>{NAME}/{NAME})",
        )
    ),
    Telltale(
        rf"(?:[Ii]mage(?:{QUOTE})?[:= ] {{0,40}}{_OPENING}|FROM |docker://|docker (?:pull|push) )"
        r"(?P<image>[\w.-]+(?::\d+)?(?:[/#][\w.-]+){1,4})[:@]\w",
        image=_image,
    ),
]
