"""The wordings that give away a user."""

from faultbox.privacy.names import HOST, NAME, OPENING, START, columns, email, given, hosts, organisation, person
from faultbox.privacy.search import Telltale
from faultbox.privacy.settings import QUOTE, any_case, settings

USER_TELLTALES = [
    *given("user user_name user_id logname login owner author actor creator created_by submitter", "user"),
    Telltale(rf"(?:/home\w{{0,2}}/|/[Uu]sers/|%2[Ff]home%2[Ff]|/~|/var/(?:spool/)?mail/)(?P<user>{NAME})"),
    Telltale(r"Users(?:\\{1,4}|/)(?P<person>\w[\w.'-]{0,60}(?: [A-Z][\w.'-]{0,60}){0,3})(?=[\\/])", person=person),
    Telltale(r"\\Users\\{1,4}(?P<person>\w[\w.-]{0,60})", person=person),
    Telltale(
        rf"(?:(?i:cancelled by|submitted by|quotas for use?r) (?!user )|(?:publickey|password) for (?=\S+ from )"
        rf"|whoami\r?\n|(?<!\S)~(?=[a-z]\w+/)|torchinductor_|pytest-of-|debug-cli\."
        rf"|sudo: +(?=\S+ : )|Hi (?=\S+! You)|hsperfdata_"
        rf"|[Ll]ogged in as:? |(?:for|by|as|show|add) user [\"'<]?)(?P<user>{NAME})"
    ),
    Telltale(rf"(?:[Uu]ser (?=\S+ (?:has|is|was|does) )|(?:by|cc|[Tt]hanks,?) @)(?P<user>{NAME})"),
    Telltale(r":x:\d{1,10}:\d{1,10}:(?P<person>[A-Z][\w .'-]{1,60})[:,]", person=person),  # /etc/passwd
    Telltale(r"(?:Dear|Hi|Hello) (?P<person>[A-Z][a-z]{1,30}(?: [A-Z][\w'-]{1,30}){1,2}),", person=person),
    Telltale(rf"logged in as: {NAME} \((?P<account>{NAME})\)"),
    Telltale(rf"[Uu]ser {QUOTE}(?!system:)(?P<user>{NAME})[\\\"'@]"),
    Telltale(rf"(?:[ug]id=|groups=|\),)\d{{1,10}}\((?P<user>{NAME})\)"),  # id
    Telltale(rf"[r-][w-][xsStT-][r-][w-][xsStT-][.+@]? +\d+ (?P<user>{NAME}) +(?P<account>{NAME}) +\d"),  # ls -l
    Telltale(r"^(?P<user>[a-z][\w.+-]{1,31}) +\d+ +(?:\d+\.\d +\d+\.\d +\d+ +\d+ |\d+ +\d+ \S+ (?:\?|pts/))"),  # ps
    Telltale(rf"User/Group: (?P<user>{NAME})/(?P<account>{NAME})"),  # seff
    Telltale(rf"^ *\d+ (?P<user>{NAME})\+? +(?:\d\d|rt) +-?\d+ +[\d.]+[gmt]? +[\d.]+[gmt]? "),  # top
    Telltale(rf"^\S+ +\d+ +(?P<user>{NAME}) +\w+ +(?:IPv[46]|REG|CHR|DIR) "),  # lsof
    Telltale(rf"^(?P<user>{NAME}) +(?:pts/|tty)\d"),  # who
    Telltale(rf"(?:uid|cn|CN)=(?P<user>{NAME}),(?i:ou|dc)=|,(?:dc|DC)=(?P<label>{NAME})(?=,)", label=organisation),
    Telltale(r"(?<![\w\\])[A-Z]{3,15}\\{1,2}(?![nrtxu])(?P<user>[a-z][\w.-]{2,30})(?![\w\\])"),  # DOMAIN\user
    Telltale(rf"(?:On branch |origin/|refs/heads/)(?!feat|fix|bug|hotfix|release|gh/)(?P<user>{NAME})/"),
    Telltale(r"(?:Author|Committer|-by|From|To|Cc): +\"?(?P<person>\w[\w .'-]{1,60})\"? <", person=person),
    *(
        Telltale(pattern, person=person)
        for pattern in settings(
            any_case("author_name committer_name full_name first_name last_name"),
            rf"{OPENING}(?P<person>[A-Z][\w.'-]{{1,60}}(?: [A-Z][\w.'-]{{1,60}}(?![\w=])){{0,3}})",
        )
    ),
    Telltale(  # squeue
        rf"^ *\d[\d_]* +(?P<account>{NAME}) +(?P<project>\S+) +(?P<user>{NAME}) +(?:R|PD|CG|RUNNING|PENDING) +[\d:-]+"
        r"(?: +[\d:-]+){1,2} +(?P<hosts>\w\S*)?",
        hosts=hosts,
    ),
    Telltale(
        r"(?<![\w.+-])(?P<email>\w[\w.+-]{0,63}@(?:[A-Za-z0-9-]{1,63}\.){1,6}[A-Za-z]{2,20})(?![\w-])",
        landmark=r"@[\w.-]+",
        email=email,
    ),
    # A prompt, ssh or scp
    Telltale(
        rf"{START}(?P<user>{NAME})@(?P<hosts>{HOST})(?:(?:\x1b\[[\d;]*m)*:|'s | [~/\w.-]{{1,99}} ?[\]$%#>])",
        hosts=hosts,
    ),
    Telltale(rf"(?:ssh|scp|rsync|sftp) (?:[^\n@]{{0,200}} )?(?P<user>{NAME})@(?P<hosts>{HOST})", hosts=hosts),
    Telltale(rf"://(?P<user>{NAME})(?::[^\s/]{{0,400}})?@(?P<hosts>{HOST})", hosts=hosts),
    Telltale(
        rf"(?:(?:login|curl|squeue|sacct|scancel|qstat|bjobs|pkill|pgrep)\b[^\n]{{0,200}}? -u [\"']?"
        rf"|(?:sudo|ps|top|quota) -u |ssh -l |\bsu (?:-l? )?|chown (?:-\w+ )?)(?P<user>{NAME})"
    ),
    Telltale(rf"(?:chown (?:-\w+ )?[\w.-]{{0,99}}:|chgrp (?:-\w+ )?)(?P<account>{NAME})"),
    Telltale(rf"^\((?P<project>(?!base\)|\.?v?env\)){NAME})\) \[?[\w.-]{{1,99}}@"),  # The environment, in a prompt.
    Telltale(rf"machine (?P<hosts>{HOST})\s+login (?P<user>{NAME})", hosts=hosts),  # .netrc
    Telltale(
        r"^(?P<long>[\w %/|():-]{0,200}(?:USER|User|Account|ACCOUNT|NODE|NodeList|NAMESPACE|HOST)"
        r"[\w %/|():-]{0,200}\r?\n"
        r"(?:[^\n]{1,400}\n){0,99}[^\n]{0,400})",
        long=columns,
    ),
]
