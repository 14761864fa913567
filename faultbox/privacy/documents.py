"""Apply a change to every string of a JSON document or a dump."""

from collections.abc import Callable
from functools import cache
from typing import Any

Change = Callable[[str], str]


def changed(document: Any, change: Change) -> Any:
    """What the document shares stays shared, so a pickle neither grows nor takes longer than its size."""
    done: dict[int, Any] = {}

    @cache
    def text(label: str | None, value: str) -> str:
        """The label is context: it is what marks a value as a secret or a host."""
        if label is None:
            return change(value)
        start = f'"{label}": "'
        result = change(f'{start}{value}"')
        return result[len(start) : -1] if result.startswith(start) and result.endswith('"') else change(value)

    def visit(value: Any, label: object = None) -> Any:
        if isinstance(value, str):
            return text(label if isinstance(label, str) else None, value)
        if not isinstance(value, list | tuple | dict):
            return value
        if id(value) not in done:
            if isinstance(value, dict):
                labels = {"value": value.get("name")}  # A variable, as Kubernetes gives it.
                done[id(value)] = {visit(key): visit(item, labels.get(key, key)) for key, item in value.items()}
            else:
                items = zip([None, *value], value, strict=False)
                done[id(value)] = type(value)(visit(item, _option(before) or label) for before, item in items)
        return done[id(value)]

    return visit(document)


def _option(argument: object) -> str | None:
    return argument if isinstance(argument, str) and argument.startswith("--") and "=" not in argument else None
