"""Apply a change to every string of a JSON document or a dump."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

Change = Callable[[str], str]

_WITH_TEXT = (str, list, tuple, dict)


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
        if id(value) not in done:
            done[id(value)] = of_mapping(value) if isinstance(value, dict) else of_sequence(value, label)
        return done[id(value)]

    def of_mapping(mapping: dict[Any, Any]) -> dict[Any, Any]:
        name = mapping.get("name")  # It labels `value`, as in a Kubernetes variable.
        return {
            text(None, key) if isinstance(key, str) else key: (
                visit(item, name if key == "value" else key) if isinstance(item, _WITH_TEXT) else item
            )
            for key, item in mapping.items()
        }

    def of_sequence(items: Sequence[Any], label: object) -> list[Any]:
        result, option = [], None
        for item in items:
            result.append(
                done.get(id(item)) or (visit(item, option or label) if isinstance(item, _WITH_TEXT) else item)
            )
            option = item if isinstance(item, str) and item.startswith("--") and "=" not in item else None
        return result

    return visit(document) if isinstance(document, _WITH_TEXT) else document
