"""What gives a secret away: the name that it is given, the command that takes it, or its own form."""

import os
import re
from collections.abc import Iterator

from faultbox.privacy.common_words import COMMON
from faultbox.privacy.search import Mention, Reader, Telltale
from faultbox.privacy.settings import QUOTE, any_case, settings

DISTINCTIVE = 8  # A shorter secret, such as 1234, is hidden only where it is given as one.

_PLACEHOLDER = re.compile(
    r"[*xX.#•_-]+|<.*|\$\{.*|\$\(.*|\$[A-Z_]+|\{.*|\[.*|\(.*|%\(?\w+\)?s?|secret-\d+|\w+\*{3,}\w*"
)
# A traceback quotes source code, in which the value is only a variable.
_CODE = re.compile(
    r"(?:self|args|opts?|os|cfg|config|settings|kwargs)\.[\w.]*(?:[(\[].*)?|[A-Za-z_][A-Za-z_.]*[(\[]+[\w.]*"
    r"|(?:[a-z]+_){0,2}(?:token|key|password|secret|credentials)|[A-Z_]*(?:TOKEN|KEY|PASSWORD|SECRET)|Optional.*"
)
_FILE = re.compile(r"(?:~|\.{0,2})(?:/[\w.@+-]+)+/?")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


def _is_random(text: str) -> bool:
    """Capitals, small letters and digits take turns faster than in any identifier."""
    pieces = re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+", text)
    is_mixed = all(re.search(sort, text) for sort in ("[A-Z]", "[a-z]"))
    return is_mixed and sum(map(len, pieces)) < 3 * len(pieces)


def _password(value: str) -> Iterator[tuple[str, str]]:
    is_file = _FILE.fullmatch(value) and not (len(value) > 20 and _is_random(value))
    if len(value) > 2 and not (is_file or value.lower() in COMMON or _PLACEHOLDER.fullmatch(value)):
        yield "secret", value


def _token(value: str) -> Iterator[tuple[str, str]]:
    """To a language model, a token is a number, a short word or an attribute."""
    if len(value) > 5 and not re.fullmatch(r"[\d.,e+-]{1,11}[a-z/]{0,5}|[a-z_]+(?:\.[A-Za-z_]+)+|lambda", value):
        yield from _password(value)


def _key(value: str) -> Iterator[tuple[str, str]]:
    """Most keys are those of a dictionary or a store."""
    runs = re.findall(r"[A-Za-z0-9]{12,}", value)
    has_digits = any(re.search(r"\d.*\d", run) and not run.isdigit() for run in runs)
    if has_digits or _UUID.fullmatch(value) or (len(value) >= 20 and _is_random(value)):
        yield from _password(value)


def _letters_and_digits(value: str) -> Iterator[tuple[str, str]]:
    """For a name that as often has a number, a time or a word after it."""
    if len(value) >= DISTINCTIVE and re.search(r"[A-Za-z].*\d|\d.*[A-Za-z]{3}", value) and "=" not in value.rstrip("="):
        yield from _token(value)


def _nearby_keys(text: str) -> Iterator[tuple[str, str]]:
    """Whole words, which are no part of a path, of a file's name or of a pointer."""
    for word in re.findall(r"(?<![\w/.+-])(?!0x|_Z)[\w+-]{12,}={0,2}(?![\w/(+-]|\.\w)", text):
        if re.search(r"\d", word):
            yield from _key(word)


def _unquoted(read: Reader) -> Reader:
    def without_punctuation(value: str) -> Iterator[tuple[str, str]]:
        value = value.rstrip(".,;:)]}")
        if not _CODE.fullmatch(value):
            yield from read(value)

    return without_punctuation


def _random(value: str) -> Iterator[tuple[str, str]]:
    """The whole of it, or else a part between slashes. The name of a C++ symbol starts with _Z."""
    for word in [value] if _is_random(value) and not value.startswith("/") else value.split("/"):
        if len(word) >= 24 and _is_random(word) and re.search(r"\d", word) and "_Z" not in word[:4]:
            yield "secret", word


def _random_with_dashes(value: str) -> Iterator[tuple[str, str]]:
    """URL-safe Base64. The name of a model or a kernel has more dashes and underscores."""
    if len(re.findall("[_-]", value)) * 8 <= len(value):
        yield from _random(value)


def _lines_of_key(body: str) -> Iterator[tuple[str, str]]:
    """Each line may have a prefix, or the whole may be one string with escaped line breaks."""
    runs = re.findall(r"[A-Za-z0-9+/]{12,}=*|[A-Za-z0-9+/]+=+(?!\S)", re.sub(r"\\+[nr]", " ", body))
    return (("secret", run) for run in runs if not run.islower())


def _values_of_secret(manifest: str) -> Iterator[tuple[str, str]]:
    """kubectl prints an object's `data` before its `kind`, and people write it after."""
    for document in manifest.split("\n---"):
        if "kind: Secret" in document:
            for block in re.findall(r"^( *)(?:data|stringData):\r?\n((?:\1 .*\n?)+)", document, re.MULTILINE):
                yield from (
                    found for value in re.findall(r": +[\"']?([^\s\"']+)", block[1]) for found in _password(value)
                )


def _cookies(header: str) -> Iterator[tuple[str, str]]:
    return (("secret", value) for value in re.findall(r"=([^\s;]{8,})", header))


# Unquoted, it ends where the next setting of a list or a query begins.
_BARE = r"""(?P<bare>(?:(?![,;&][\w-]{1,40}=)[^\s"'`\\\x1b]|\\(?![\\nrtxu"'])){3,4000})"""
_VALUE = (
    rf"""(?:[bfr]?(?:\"\")?\\{{0,3}}"(?P<quoted1>(?:[^"\\\n]|\\[^"\n]){{1,4000}})(?:\\{{0,3}}"|$)"""
    rf"""|[bfr$]?\\?'(?P<quoted2>(?:[^'\\\n]|\\[^'\n]){{1,4000}})(?:\\?'|$)|{_BARE})"""
)
_SUFFIX = r"(?i:[_-]?(?:\d{1,2}|value|str|string|b64|base64))?"
_PASSWORDS = any_case(
    "password passwd pass_phrase passcode pwd secret credentials? api_key access_key secret_key private_key auth_key"
    " account_key app_key application_key license_key licence_key signing_key encryption_key subscription_key"
    " master_key client_key_data secret_id docker_config_json",
    inside_words=True,
)
_NOT_OF_A_MODEL = r"(?<!(?i:(?:eos|bos|pad|unk|sep|cls|per|end).token))(?<!(?i:(?:mask|next|last|stop).token))"
_TOKENS = (
    rf"(?:{any_case('token', inside_words=True)}{_NOT_OF_A_MODEL}|{any_case('auth creds jwt session_id dsn')}"
    r"|_(?:KEY|PASS|PAT|PW|SAS|(?<!ward_)pass|pw))"
)
_IN_A_VARIABLE = r"(?:TOKEN|SECRET|PASSWORD|API_KEY)_(?!ID\b|FILE|PATH|DIR|NAME|URL|TYPE|ENDPOINT)[A-Z0-9_]{1,30}"
_TELLING_WORD = any_case("key token secret password passwd credentials? login add_mask")
_WIDE_COLON = "\N{FULLWIDTH COLON}"
_IN_CHINESE = "|".join(f"{word}|{re.escape(ascii(word)[1:-1])}" for word in ("密码", "密钥", "令牌", "口令"))
_ENTITY = "&(?:quot|apos|#34|#39|#x27);"  # A quotation mark, in HTML or XML.
_LINE = r"[^\n]{0,300}?"
_VENDORS = (
    r"hf_|api_org_|gh[pousr]_|github_pat_|gl(?:pat|ptt|dt|rt|cbt)-|sk-|[sr]k_(?:live|test)_|xox[a-z]-|xapp-|wandb_v1_"
    r"|AIza|ya29\.|GOCSPX-|nvapi-|pypi-|npm_|dapi|dckr_pat_|gsk_|r8_|xai-|pplx-|tskey-|hv[sb]\.|glsa_|glc_|SG\.|lsv2_"
)


def _given(pattern: str, read: Reader = _password) -> Telltale:
    return Telltale(pattern, quoted=read, bare=_unquoted(read), secret=read)


SECRET_TELLTALES = [
    *(_given(pattern) for pattern in settings(_PASSWORDS + _SUFFIX, _VALUE)),
    *(_given(pattern, _token) for pattern in settings(f"(?:{_TOKENS}{_SUFFIX}|{_IN_A_VARIABLE})", _VALUE)),
    *(_given(pattern, _key) for pattern in settings(any_case("key tokens keys sig signature"), rf"\[?{_VALUE}")),
    *(_given(pattern, _letters_and_digits) for pattern in settings(any_case("pass pw salt ak sk pin tok api"), _VALUE)),
    _given(  # In columns.
        rf"_(?i:token|secret|password|api_key|(?-i:KEY))(?:[ \t]{{1,80}}(?:-> )?|,){_VALUE}", _letters_and_digits
    ),
    _given(rf"{_PASSWORDS}[\t,]{_VALUE}", _letters_and_digits),
    _given(r"PASS(?:WORD|PHRASE)=(?P<secret>[^\s\"'=]{1,40}(?: [a-z0-9]{1,40}){1,9})\r?$"),  # As `env` prints it.
    # In any wording, what looks like a key and follows such a word is one. So is the value of any variable.
    Telltale(rf"{_TELLING_WORD}(?![A-Za-z])(?P<near>[^\n]{{0,60}}?[A-Za-z0-9]{{12}}[^\n]{{0,400}})", near=_nearby_keys),
    Telltale(
        r"=(?<=[A-Z]{2}=)(?<!ID=)(?<!SHA=)(?<!HASH=|NAME=|MMIT=|SION=)[\"']?(?P<near>[\w+-]{0,40}[A-Za-z0-9]{16}\S*)",
        near=_nearby_keys,
    ),
    _given(rf"value{QUOTE}: ?{_VALUE}, ?{QUOTE}name{QUOTE}: ?{QUOTE}\w{{0,60}}(?:TOKEN|SECRET|PASSWORD|KEY)"),
    _given(r"<(?i:password|secret|token|api_?key)>(?P<secret>[^<\n]{1,999})</"),
    _given(rf"[Pp]ass(?:word|phrase) is:? {_VALUE}(?:\r?$|\\n)"),
    # In a sentence, a few words on.
    _given(rf"{_PASSWORDS}(?: [a-z]{{2,12}}){{0,3}}:? {_VALUE}", _letters_and_digits),
    _given(rf"(?:{_IN_CHINESE}) ?(?:[{_WIDE_COLON}:=]|\\uff1a) ?{_VALUE}", _letters_and_digits),
    _given(rf"{_TELLING_WORD}{_ENTITY} ?[:=] ?{_ENTITY}(?P<secret>[^\s&]{{1,999}})&", _token),
    Telltale(
        r"(?P<long>(?:kind: Secret|^ *(?:data|stringData):)\r?\n(?:[^\n]{0,2000}\n){0,20}[^\n]{0,2000})",
        long=_values_of_secret,
    ),
    # Headers
    _given(rf"(?:Bearer|bearer) {_BARE}", _token),
    _given(rf"[Aa](?i:uthorization)(?:{QUOTE})?\]? ?[:=,] ?b?(?:{QUOTE})?(?:[A-Za-z-]{{3,16}} )?{_BARE}", _token),
    Telltale(rf"[Cc]ookie(?:{QUOTE})?: ?(?:{QUOTE})?(?P<cookies>[^\n\"']{{9,4000}})", cookies=_cookies),
    # URLs
    _given(r"://[^\s/:@]{0,100}:(?P<secret>[^\s/\"']{1,400})@"),
    _given(r"://(?P<secret>[\w.~%+-]{16,400})(?::(?:x-oauth-basic)?)?@", _token),
    _given(r"[?&;](?i:sig|signature|code|key|X-\w{1,8}-(?:Signature|Credential))=(?P<secret>[\w%+/=.~-]{8,999})"),
    _given(r"(?:hooks\.slack\.com/\w{1,20}|/api/webhooks|/webhookb2|/bot/v2/hook)/(?P<secret>[\w/@-]{8,400})"),
    _given(r"/t/(?P<secret>[a-z]{2}-[0-9a-f-]{36})"),  # A conda channel.
    _given(r"(?:/bot(?=\d)|hc-ping\.com/)(?P<secret>[\w:-]{20,99})"),
    # Commands and their files
    _given(
        r"(?:wandb|swanlab) login(?: --host \S{1,99}| --?[\w=:/.-]{1,99}){0,4} (?!-)[\"']?(?P<secret>[\w-]{12,255})"
    ),
    _given(r"login\((?:[^()\n]{0,99}key ?= ?)?[\"'](?P<secret>[^\"'\n]{8,255})[\"'][,)]"),
    _given(rf"(?:login|twine upload|sshpass|mysql(?:dump)?|mongo(?:sh)?)\b{_LINE} -p ?{_VALUE}"),
    _given(rf"(?:--from-literal[= ][\w.-]{{1,99}}=|-pass(?:in|out)? pass:|mc alias set \S+ \S+ \S+ ){_VALUE}"),
    _given(rf"(?:lftp|smbclient)\b{_LINE} -[uU] ?[\w.-]{{1,99}}[,%]{_BARE}"),
    _given(rf"htpasswd -\w{{0,4}}b\w{{0,4}} \S+ \S+ {_VALUE}"),
    _given(r":(?P<secret>[^\s\"':]{1,400})[\"']? ?\| ?(?:sudo )?chpasswd"),
    _given(rf"(?:(?:un)?zip\b{_LINE} -P |(?:7za?|(?:un)?rar) {_LINE}-p|ossutil\w{{0,2}} {_LINE}-k ){_VALUE}"),
    _given(rf"redis-cli\b{_LINE} -a {_VALUE}"),
    _given(rf"(?:curl\b{_LINE} -u|--(?:proxy-)?user|--creds)[ =]?[\"']?[^\s:]{{0,100}}:{_BARE}"),
    _given(rf"echo (?:-n )?{_VALUE} ?\|{_LINE}(?:--password-stdin|--with-token|sudo -S| login)"),
    _given(rf"(?:config(?:ure)? set|setenv|ENV) [\w.:/-]{{0,60}}(?i:key|token|password|secret) {_VALUE}"),
    _given(rf"(?:^[ \t]*|login \S{{1,100}} )password {_VALUE}(?:\r?$| machine)"),  # .netrc
    _given(r"(?:[Aa]uth ?= ?\w{0,20}|\.login)\([\"'][^\"'\n]{0,100}[\"'], ?[\"'](?P<secret>[^\"'\n]{1,400})[\"']"),
    # Forms
    _given(rf"(?<![A-Za-z0-9])(?P<secret>(?:{_VENDORS})(?=[\w-]{{0,40}}[A-Z0-9])[\w-]{{20,400}})(?![\w-])", _key),
    _given(r"(?P<secret>hf_[A-Za-z]{30,40}|A[KS]IA[A-Z0-9]{16}|eyJ[\w-]{8,999}(?:\.[\w-]{2,4000}){2,4})(?![A-Za-z])"),
    _given(r"A[KS]IA[A-Z0-9]{16}[\s,:\"']{1,9}(?P<secret>[A-Za-z0-9+/]{40})"),
    Telltale(
        r"(?<![\w/.-])(?!\w*cmpl|req|msg|run|job|task|sha|md5|id|docker|cri|pod|tmp)"
        r"(?P<secret>[a-z]{2,8}(?:_v\d)?(?:_|-[0-9a-f]{8})[0-9a-f]{32,64})(?![\w/]|\.\w)"
    ),
    # Many services' keys are bare hexadecimal. So is a commit, which a path or a word before it gives away.
    Telltale(
        r"(?<![\w/@+.=-])(?<!ommit |sion: |hash: )(?<![Ii][Dd]: |it: |tor )"
        r"(?<!(?:id|ha|sh|d5|it)[\"']: [\"'])(?P<secret>[0-9a-f]{32}(?:[0-9a-f]{8})?)\b"
    ),
    Telltale(r"(?<![\w+/-])(?=[\w+/-]{24,400}(?![\w+/-]))(?P<any>[\w+/-]*?[A-Za-z0-9]{24}[\w+/-]*={0,2})", any=_random),
    Telltale(
        r"(?<![\w/.-])(?=[\w-]{30,400}(?![\w/-]|\.\w))(?P<any>[\w-]*?(?:[a-z][A-Z]{2}|[A-Z]\d[a-z]|\d[a-z][A-Z])"
        r"(?:[\w-]{15}[\w-]*))",
        any=_random_with_dashes,
    ),
    Telltale(r"BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?P<long>(?:[^-]|-(?!----)){0,7000})", long=_lines_of_key),
]


def is_distinctive(secret: str) -> bool:
    return len(secret) >= DISTINCTIVE


def own_secrets() -> Iterator[Mention]:
    """Those in this process's environment, which a job inherits."""
    for name, value in os.environ.items():
        if re.search(r"TOKEN$|SECRET|PASSW|_KEY$|_PASS$|_PAT$", name) and is_distinctive(value):
            yield from (Mention(kind, word) for kind, word in _password(value))
