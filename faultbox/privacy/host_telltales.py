"""The wordings that give away a host."""

from faultbox.privacy.names import (
    DOUBTFUL_TOP_LEVEL,
    END_OF_DOMAIN,
    HOST,
    NAME,
    OPENING,
    START,
    TOP_LEVEL,
    WORD,
    hosts,
    likely_among,
    likely_hosts,
    line_prefix,
    numbered_word,
    shaped_among,
    shaped_like_hosts,
)
from faultbox.privacy.search import Telltale
from faultbox.privacy.settings import QUOTE, any_case, settings

_ONE_HOST = rf"(?:{WORD}|[0-9a-f]{{12}}\b)(?:\[[\d,-]{{1,999}}\][\w.-]{{0,99}})?(?::\d{{1,5}})?"
_MORE_HOSTS = rf"(?:(?:[,;@]\.?|{QUOTE}, ?{QUOTE}){_ONE_HOST}(?![\w.-]|(?:{QUOTE})?[=:]))"
_HOSTS = rf"\[?{OPENING}\.?(?!(?:self|args|opts?|os|cfg|config)\.|[\w.]*\(|\w+://)(?P<hosts>{_ONE_HOST}{_MORE_HOSTS}{{0,999}})"
_HOST_NAMES = any_case(
    "host hosts host_names? node_names? node_list master_addr(?:ess)? master_ip main_process_ip rdzv_endpoint pod_name"
    " computer_name head_node(?:_ip)? host_ip instance_id no_proxy alloc_node:sid"
)
_VAGUE_HOST_NAMES = any_case("nodes? addr address endpoint server machine pod peer exclude instance")
_NUMBERED_HOST = r"[a-z][a-z-]{0,60}\d[a-z\d-]{0,60}"
_MACHINE = r"(?:gpu|node|dgx|hgx|compute|login|[abhv][1-8]00)"
_OF_A_HOST = any_case("hosts? host_name nodes? node_list master server peer getaddrinfo lookup resolve known")
_IP = r"\d{1,3}(?:\.\d{1,3}){3}"

HOST_TELLTALES = [
    Telltale(r"(?:pods?|nodes?)/(?<![\w-]node/)(?P<hosts>[a-z][a-z\d.-]{0,252})(?!\w)", hosts=likely_hosts),
    Telltale(r"[(\[ ](?P<hosts>[a-z]{2,30}-[a-z-]{0,40}\d[a-z\d-]{0,40})(?:[)\]]|: )", hosts=shaped_like_hosts),
    Telltale(r"\[(?P<hosts>[a-z][a-z-]{0,60}\d+):\d+/", hosts=shaped_like_hosts),
    Telltale(rf" @ (?P<hosts>{_NUMBERED_HOST})(?![\w.(\[-])", hosts=shaped_like_hosts),
    # In any wording, a few words after a word for a host.
    Telltale(
        rf"{_OF_A_HOST}(?: [a-z]{{2,12}}){{0,3}}[ :=]{{1,20}}[\"'<(\[]?"
        rf"(?P<words>{_NUMBERED_HOST}(?:,? {_NUMBERED_HOST}){{0,999}})(?![\w/(=-]|\.\w)",
        words=shaped_among,
    ),
    # In the prefix that a program gives its lines: after the time, or beside the rank.
    Telltale(
        rf"\d(?:(?<=:\d\d:\d\d)|(?<=:\d\d[.,]\d{{3}})|(?<=:\d\d\.\d{{6}}))Z?\]? "
        rf"(?:[|-] )?\[?(?P<hosts>{_NUMBERED_HOST})[ \]:]",
        hosts=shaped_like_hosts,
    ),
    Telltale(rf"\[(?P<hosts>{_NUMBERED_HOST})[\]\[ ,|/]{{1,3}}(?i:rank)", hosts=shaped_like_hosts),
    Telltale(rf"{any_case('rank')}[ =]?\d+[\]\[ ,|/]{{1,3}}(?P<hosts>{_NUMBERED_HOST})\]", hosts=shaped_like_hosts),
    # In the names that TensorBoard, torch's profiler and the kernel give their files.
    Telltale(rf"[A-Z][a-z]{{2}}\d\d_\d\d-\d\d-\d\d_(?P<hosts>{WORD})", hosts=hosts),
    Telltale(r"(?P<hosts>[A-Za-z][A-Za-z\d.-]{0,252})_\d+\.\d+\.pt\.trace", hosts=hosts),
    Telltale(rf"core\.(?P<hosts>{_NUMBERED_HOST})\.\d", hosts=shaped_like_hosts),
    Telltale(
        rf"(?:hostname(?: -[fs])?\r?\n(?=\S+\r?$)|(?:Master|Head) node: |DISPLAY=|\"MF0;)(?P<hosts>{WORD})",
        hosts=hosts,
    ),
    Telltale(rf"lookup (?P<hosts>{WORD})(?: on \d|: no such host)", hosts=hosts),  # Go
    Telltale(r"^(?P<hosts>[a-z][a-z\d.-]{2,252}) +\d+/\d+ +[A-Z][\w:/]+ +\d+ ", hosts=hosts),  # kubectl get pods
    Telltale(
        rf"(?:host|host\(s\)) <(?:\d+\*)?(?P<hosts>{WORD})>|(?:queue|cluster|[Pp]roject) <(?P<account>{NAME})>",
        hosts=hosts,
    ),  # LSF
    # By their form alone: a Slurm range, a Cray's names, and a numbered name with a word for a machine in it.
    Telltale(rf"{START}(?P<hosts>[a-z][a-z\d-]{{2,60}}\[\d+(?:-\d+|(?<=0\d),\d+)[\d,-]{{0,999}}\])", hosts=hosts),
    Telltale(  # Any word that stands alone and ends in a number of several digits, unless software is known by it.
        r"(?:^|[ :=])(?![a-f\d]+\b)(?P<word>[a-z]{3,30}\d{2,4})(?=[\s:,$]|[./]\d|\.?$)", word=numbered_word
    ),
    Telltale(rf"on node (?P<hosts>{WORD})(?: exited|\r?$)", hosts=hosts),  # mpirun
    Telltale(r"(?P<host>nid\d{5,6}|x\d{4}c\ds\d{1,2}b\dn\d)\b"),
    Telltale(
        rf"{START}(?P<hosts>(?:[a-z][a-z\d]{{0,30}}-){{1,4}}{_MACHINE}(?:-[a-z]{{0,9}})?\d{{1,5}})(?![\w-]|\.\w)",
        landmark=rf"-{_MACHINE}(?:-[a-z]{{0,9}})?\d+",
        hosts=hosts,
    ),
    Telltale(
        rf"{START}(?P<hosts>{WORD})(?: kernel: |: tasks? \d[\d,-]*: | +(?:Not)?Ready\S* +<none>)", hosts=likely_hosts
    ),
    Telltale(rf"HOSTS=[\"']?(?P<hosts>{WORD}(?: [\w.-]{{1,99}}(?![\w.=-])){{1,999}})", hosts=likely_among),  # LSF
    Telltale(rf"^(?P<hosts>{_NUMBERED_HOST}): (?:ssh|bash|Warning)\b", hosts=shaped_like_hosts),
    Telltale(
        rf" (?:on|from|to|at|via) '?(?P<hosts>{_NUMBERED_HOST})(?![\w/(=-]|\.\w| import)", hosts=shaped_like_hosts
    ),
    Telltale(
        rf"(?<![\w./-])(?P<hosts>{_NUMBERED_HOST})(?::\d{{4,5}}(?:[^\w:.]|$)| ?[(\[/]{_IP})",
        landmark=rf"[:(\[/](?=\d{{4,5}}(?![\w:.])|{_IP})",
        hosts=shaped_like_hosts,
    ),
    Telltale(r"\.\d{1,3}\.\d{1,3}\.\d{1,3}(?:\t| {2,40})(?P<hosts>[a-z][\w.-]{3,99})(?!\S)", hosts=likely_hosts),
    Telltale(rf"^{_IP}[ \t]+(?P<hosts1>{WORD})(?: (?P<hosts2>{WORD}))?\r?$", hosts=hosts),  # /etc/hosts
    Telltale(r"(?:^|mount\S* (?:.* )?)(?P<hosts>[a-z][\w.-]{2,99}):/\w", hosts=likely_hosts),  # NFS
    Telltale(r"[._-](?P<hosts>[a-z][a-z-]*\d[a-z\d-]*)\.\d{3,7}\.(?:log|txt|out)\b", hosts=shaped_like_hosts),
    Telltale(rf"(?:resolve '|Permanently added '\[?|Last login: [^\n]{{20,30}} from )(?P<hosts>{WORD})", hosts=hosts),
    *(Telltale(pattern, hosts=hosts) for pattern in settings(_HOST_NAMES, _HOSTS)),
    *(Telltale(pattern, hosts=likely_hosts) for pattern in settings(_VAGUE_HOST_NAMES, _HOSTS)),
    Telltale(
        rf"(?:(?<![\w.-])|(?<=\\n))(?P<hosts>{HOST}):\d+:\d+ \[\d+\] ", landmark=r":(?=\d+:\d+ \[\d+\] )", hosts=hosts
    ),  # NCCL
    Telltale(rf"\[(?P<hosts>{WORD}) ?:\d{{1,9}}(?: {{0,9}}:\d+){{0,2}}\] ", hosts=likely_hosts),  # Open MPI
    Telltale(r"^\[(?P<hosts>[A-Za-z][\w-]{0,62}):\d{3,9}(?: {0,9}:\d+){0,2}\]", hosts=hosts),
    Telltale(rf"\[(?P<hosts>{WORD})\]:\d{{2,5}}\b", hosts=hosts),  # c10d and Gloo
    Telltale(rf"(?:connect to|addresses of|server on) [(\[]'?(?P<hosts>{WORD})'?[,\]:]", hosts=hosts),
    Telltale(rf"srun: error: (?P<hosts>{_ONE_HOST}(?:,{_ONE_HOST}){{0,999}}): task", hosts=hosts),
    Telltale(r"(?:slurmstepd-|\d ON |The node '|tfevents\.\d{9,10}\.(?=[\w-]+\.\d))(?P<hosts>[\w-]+)", hosts=hosts),
    Telltale(rf"tfevents\.\d{{9,10}}\.(?P<hosts>{WORD}?)(?:\.\d+){{0,2}}(?![\w.-])", hosts=hosts),
    Telltale(rf"(?:peer|to|from) (?P<hosts>{WORD})<\d", hosts=hosts),
    Telltale(rf"(?:\[pod/|Linux (?=\S+ \d+\.\d+\.\d)|resolve host(?:name)?:? )(?P<hosts>{WORD})", hosts=hosts),
    Telltale(
        rf"{any_case('host hostname node nodes pod pods machine server controller')} [\"']?(?P<hosts>{_ONE_HOST})",
        hosts=likely_hosts,
    ),
    Telltale(
        rf"(?:[Rr]unning on|[Ff]ailure on|[Cc]onnect(?:ing|ed|ion)? to|ssh|mpirun.* -H|-w) "
        rf"(?P<hosts>{_ONE_HOST}{_MORE_HOSTS}{{0,999}})",
        hosts=likely_hosts,
    ),
    Telltale(
        r"^(?P<hosts>[A-Za-z][\w.-]{0,60}\d): +(?:\[|Traceback|File |\w+Error|[EWI]\d{4} )", hosts=line_prefix
    ),  # pdsh
    Telltale(rf"^[A-Z][a-z]{{2}} [ \d]\d \d\d:\d\d:\d\d (?P<hosts>{HOST}) [^\s:]+:", hosts=hosts),  # syslog
    Telltale(rf"[+-]\d\d:?\d\d (?P<hosts>{WORD}) (?:kernel|[a-z][\w.-]{{1,40}}\[\d+\]): ", hosts=hosts),  # journalctl
    Telltale(rf"{START}(?P<hosts>{WORD})(?: slots=\d|{QUOTE}: \[0(?:, \d+){{0,15}}\][,}}](?<!: \[0\],))", hosts=hosts),
    Telltale(rf"assigned (?P<project>{NAME})/(?P<hosts1>{HOST}) to (?P<hosts2>{HOST})", hosts=hosts),
    Telltale(r"[Pp]od \\?\"?(?P<project>[a-z][a-z\d-]{1,62})/(?P<hosts>[a-z][a-z\d]*-[a-z\d-]+)", hosts=hosts),
    Telltale(rf"://(?<!s3://)(?<!gs://)(?P<hosts>{WORD})", hosts=hosts),
    Telltale(
        rf"{START}(?P<hosts>(?:[A-Za-z0-9][\w-]{{0,62}}\.){{1,8}}{TOP_LEVEL}){END_OF_DOMAIN}",
        landmark=rf"\.{TOP_LEVEL}{END_OF_DOMAIN}",
        hosts=hosts,
    ),
    Telltale(
        rf"{START}(?P<hosts>(?:[A-Za-z0-9][A-Za-z0-9-]{{0,62}}\.){{2,8}}{DOUBTFUL_TOP_LEVEL}){END_OF_DOMAIN}",
        landmark=rf"\.{DOUBTFUL_TOP_LEVEL}{END_OF_DOMAIN}",
        hosts=line_prefix,
    ),
    Telltale(r"(?P<host>ip(?:-\d{1,3}){4}|i-0[0-9a-f]{16}|gke-[a-z0-9-]{9,60}|aks-[a-z0-9]{1,12}-\d{8}-vmss\w{6})\b"),
]
