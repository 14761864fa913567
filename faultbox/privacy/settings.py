"""The ways in which a name is given a value: in a shell, YAML, JSON, Python, a table or a Kubernetes object."""

QUOTE = r"""\\{0,3}["']"""  # Escaped, in JSON that a log line holds.
_COLOUR = r"(?:(?:\x1b|\\x1b|\\u001b)\[[0-9;]{0,20}m){0,3}"
_GAP = rf"{_COLOUR}[ \t]{{0,80}}{_COLOUR}"
_NEXT_STRING = rf"{QUOTE},\s{{0,40}}(?=[\\\"'])"
# Neither "token: Could not be read" nor "no such user: Name=x" gives a value.
_NO_SENTENCE = r"(?![ \t]*(?:[A-Z][a-z]+ [a-z]+\b(?![=:])|[A-Za-z_]+=[^=\s]))"
_GETS = "|".join(
    [
        rf"(?:{QUOTE})?\]?{_GAP}(?:=>|:=|=(?!=)|%3[Dd]|:(?!:){_NO_SENTENCE}){_GAP}",
        r" {1,80}(?:\.{3,200}|│|(?<=[A-Z ] )\|) {1,80}",  # Megatron's and DeepSpeed's lists, and tables.
        rf"(?<=[A-Z])(?:{QUOTE})?,?(?:\s|\\n){{0,60}}(?:{QUOTE})?[Vv]alue(?:{QUOTE})?[:=] ?",  # A container's `env`.
        rf"(?<=[A-Z]){_NEXT_STRING}",  # ('NAME', 'value')
        rf"(?:{QUOTE}:|: [>|]-?)\r?\n {{1,80}}",  # On the next line, as pprint and YAML put a long value.
        r"(?<=[A-Z]) (?:set by environment to|is set to|set to) ",
    ]
)


def any_case(names: str, *, inside_words: bool = False) -> str:
    """One of these patterns, which spaces part. `re` skips ahead quickly only if each starts with a plain letter."""
    branches = []
    for first, rest in ((name[0], name[1:].replace("_", "[_. -]?")) for name in names.split()):
        lower, upper = ("", "") if inside_words else (f"(?<![A-Za-z]{first})", "(?<![A-Z]{2})")
        branches += [f"{first}{lower}(?i:{rest})", f"{first.upper()}{upper}(?i:{rest})"]
    return f"(?:{'|'.join(branches)})"


def settings(name: str, value: str) -> list[str]:
    """Patterns for a variable, a key or an option whose name ends in `name`."""
    option = rf"--[\w.-]{{0,40}}?{name}(?: {{1,9}}|{_NEXT_STRING}|[\"']?\n *- | \\\n\s{{0,40}})(?!-)"
    return [f"{name}(?:{_GETS}){value}", f"{option}{value}"]
