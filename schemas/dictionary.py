"""Prints docs/data-dictionary.md from the definitions. `make docs` runs it."""

from schemas.catalog import RELATIONS
from schemas.definition import Column, Relation, Table
from schemas.views import MACROS

INTRODUCTION = """# Data dictionary

Generated from `schemas/` by `make docs`. DuckDB holds the same text as comments.

Times are UTC, as plain `TIMESTAMP`. A missing value is NULL; nothing is interpolated. A value outside
*Allowed* is never stored: see [validation](sources.md#validation).
"""


def _allowed_values(column: Column) -> str:
    if column.limits:
        least, most = column.limits
        return f"{least:g} to {most:g}"
    return ", ".join(f"`{choice}`" for choice in column.choices)


def _relation_section(relation: Relation) -> str:
    stored_or_computed = "Stored" if isinstance(relation, Table) else "Computed"
    key = ", ".join(f"`{name}`" for name in relation.key)
    lines = [
        f"## {relation.name}",
        "",
        relation.comment,
        "",
        f"{stored_or_computed}. Key: {key}.",
        "",
        "| Column | Type | Meaning | Allowed |",
        "|---|---|---|---|",
    ]
    for column in relation.columns:
        lines.append(f"| `{column.name}` | {column.type} | {column.comment} | {_allowed_values(column)} |")
    return "\n".join(lines) + "\n"


def _macros_section() -> str:
    lines = ["## Macros", "", "| Macro | Gives |", "|---|---|"]
    for macro in MACROS:
        lines.append(f"| `{macro.name}({macro.parameters})` | {macro.comment} |")
    return "\n".join(lines) + "\n"


def data_dictionary() -> str:
    """Every table, view and macro, as a page of Markdown."""
    relations = sorted(RELATIONS, key=lambda relation: relation.name)
    sections = [_relation_section(relation) for relation in relations]
    return "\n".join([INTRODUCTION, *sections, _macros_section()])


if __name__ == "__main__":
    print(data_dictionary(), end="")
