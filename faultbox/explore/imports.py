"""The imports that a script cannot do without."""

import ast
import sys
from pathlib import Path


def imports_of(script: Path | None) -> dict[str, list[str]]:
    """Modules at its top level, with the names that it takes from them. Python's own are always there."""
    try:
        statements = ast.parse(script.read_bytes()).body if script else []
    except (SyntaxError, ValueError):  # It may be written for a newer Python.
        statements = []
    imports: dict[str, list[str]] = {}
    for statement in statements:
        if isinstance(statement, ast.Import):
            for alias in statement.names:
                imports.setdefault(alias.name, [])
        elif isinstance(statement, ast.ImportFrom) and statement.module and not statement.level:
            imports.setdefault(statement.module, []).extend(one.name for one in statement.names if one.name != "*")
    return {name: names for name, names in imports.items() if name.partition(".")[0] not in sys.stdlib_module_names}
