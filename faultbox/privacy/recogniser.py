"""Find user names, host names and secrets by the context that gives them away."""

import re
from collections.abc import Iterator

from faultbox.privacy.paths import owners_in_paths

_NAME = r"([A-Za-z0-9_][\w.-]{0,252})"
_EQUALS = r"""["']?[ \t]{0,40}[=:][ \t]{0,3}["']?"""
_VALUE = r"""((?!None\b|null\b|True\b|False\b)[^\s"'`,;&<>(){}\[\]\\$][^\s"'`,;&<>(){}\[\]\\]{3,4095})"""
_SECRET_NAME = (
    r"(?i:(?<!eos_)(?<!bos_)(?<!pad_)token|secret|passw(?:or)?d|credentials?|(?:api|access|secret|private)[_-]?key)"
    r"|_KEY|_PASS"
)
_CLUES = {
    "secret": [
        rf"""(?:{_SECRET_NAME})["']? ?[=:] ?["']([^"'<\n][^"'\n]{{3,4095}})["']""",
        rf"(?:{_SECRET_NAME}){_EQUALS}{_VALUE}",
        rf"--[\w-]{{0,30}}(?:{_SECRET_NAME}) {_VALUE}",
        r"""(?i:[_-]key)["']?[ =:]{1,3}["']?((?=[\w+/-]{0,99}\d)[\w+/-]{20,999})""",  # Not `sort_key=loss`.
        r"\b(?:wandb|swanlab) login(?: --?[\w=:/.-]{1,99}){0,4} (?!-)([\w-]{16,255})",
        r"""\blogin\((?:key|token)?=?["']([^"'\n]{8,255})["']""",
        rf"\b(?:docker login|sshpass|mysql)\b[^\n]{{0,200}}? -p ?{_VALUE}",
        rf"(?:Bearer|Authorization: Basic) {_VALUE}",
        r"://[^\s/:@]{0,100}:([^\s/@]{1,200})@",
        r"[?&](?:sig|Signature|X-\w{1,8}-Signature)=([\w%+/=-]{8,999})",
        r"(?<![A-Za-z0-9])((?:hf_|gh[pousr]_|github_pat_|glpat-|sk-|xox[a-z]-|wandb_v1_|AIza)(?=[\w-]{0,99}[A-Z0-9])[\w-]{20,255})",
        r"\b(A[KS]IA[A-Z0-9]{16}|eyJ[\w-]{8,999}\.[\w-]{8,4000}\.[\w-]{8,999})",
    ],
    "user": [
        rf"(?:/home\w{{0,2}}/|/[Uu]sers/|\\Users\\\\?|torchinductor_|pytest-of-|logged in as: ){_NAME}",
        r"\b(?:wandb\.ai/(?!authorize|site|settings)|comet\.(?:ml|com)/|debug-cli\.|UserId=)([A-Za-z][\w-]{1,63})",
        r"logged in as: [\w.-]{1,64} \(([\w.-]{1,64})\)",  # The team.
        rf"\b(?:[Uu]ser(?:name)?|SLURM_(?:JOB_)?ACCOUNT|WANDB_(?:ENTITY|USERNAME))[\"']?(?:=|\": ?)[\"']?{_NAME}",
        rf"\b(?:USER|USERNAME|LOGNAME|SLURM_JOB_USER){_EQUALS}{_NAME}",
        rf"(?<![\w.+-]){_NAME}@[A-Za-z][\w.-]{{0,252}}:[~/]",  # A prompt, or scp.
        r"://([^\s/:@]{1,100}):[^\s/@]{1,200}@",
    ],
    "host": [
        rf"(?<![\w.-]){_NAME}:\d+:\d+ \[\d+\] ",  # NCCL
        rf"(?m)(?:^ *host +: |srun: error: (?=\S+: task)|slurmstepd-|\d ON |The node '|remote peer (?=\S+<)){_NAME}",
        rf"(?:\bHOSTNAME|MASTER_ADDR|master_addr(?:ess)?|rdzv_endpoint|(?i:node_?list)){_EQUALS}{_NAME}",
        rf"--(?:master[_-]addr|rdzv[_-]endpoint)[= ]{_NAME}",
        rf"(?:tcp://|(?:connect to|addresses of) [(\[](?!::)){_NAME}(?=[:,\]])",
        rf"(?:(?:addr|remote)=|\bon |\bto |\bpeer )\[{_NAME}\]:\d",  # c10d and Gloo
        rf"\b(?:[Hh]ost ?name|SLURMD_NODENAME|SLURM_\w{{1,9}}_HOST|BatchHost){_EQUALS}{_NAME}",
        rf"""\bhost(?:=|": ?)["']?{_NAME}""",
        r"(?:\bon (?:node|host):? |Local host: {1,20})([A-Za-z][\w.-]{0,60}\d[\w.-]{0,190})",
        r"(?m)^\[([A-Za-z][\w.-]{0,252}):\d{1,9}(?: ?:\d+){0,2}\]",  # Open MPI and UCX
        r"tfevents\.\d{9,10}\.([A-Za-z][\w-]{0,62})",
        r"[\w.-]@([A-Za-z][\w.-]{0,252}):[~/]",
        r"\b(ip(?:-\d{1,3}){4}|[\w-]{1,63}(?:\.[\w-]{1,63}){0,8}\.(?:internal|cluster\.local|corp|lan))(?![\w-]|\.\w)",
    ],
}
PATTERNS = {kind: list(map(re.compile, patterns)) for kind, patterns in _CLUES.items()}
# These identify nobody, and are words of the messages that detectors read.
_GENERIC = re.compile(
    r"localhost|node\d*|root|use?rs?|admin|ubuntu|runner|master|worker|host|main|default|rank\d*|gpu|cuda|nccl|gloo"
    r"|(?:py)?torch|python|local|none|shared|public|data|test|train|error|[\d._]+|.",
    re.IGNORECASE,
)


def private_words(text: str) -> Iterator[tuple[str, str]]:
    """Each with its kind: `secret`, `user` or `host`."""
    for kind, patterns in PATTERNS.items():
        for pattern in patterns:
            yield from ((kind, name) for name in dict.fromkeys(pattern.findall(text)))
    yield from (("user", name) for name in owners_in_paths(text))


def spellings(kind: str, name: str) -> list[str]:
    """The ways in which a user's or a host's name is written, in lower case. None, if it identifies nobody."""
    name = name.rstrip(".-")
    names = [name, name.partition(".")[0]] if kind == "host" else [name]  # NCCL cuts it at the first dot.
    return [one.lower() for one in names if one and not _GENERIC.fullmatch(one)]
