"""Prints docs/data-dictionary.md from the definitions. `make docs` runs it."""

from schemas.catalog import RELATIONS
from schemas.definition import Column, Relation, Table
from schemas.views import MACROS

INTRODUCTION = """# Data dictionary

Generated from `schemas/` by `make docs`. DuckDB holds the same text as comments.

Times are UTC, as plain `TIMESTAMP`. A missing value is NULL; nothing is interpolated. A value outside
*Allowed* is never stored: see [validation](sources.md#validation).
"""


def _allowed(column: Column) -> str:
    if column.limits:
        return "{:g} to {:g}".format(*column.limits)
    return ", ".join(f"`{choice}`" for choice in column.choices)


def _section(relation: Relation) -> str:
    kind = "Stored" if isinstance(relation, Table) else "Computed"
    key = ", ".join(f"`{name}`" for name in relation.key)
    rows = "".join(f"| `{c.name}` | {c.type} | {c.comment} | {_allowed(c)} |\n" for c in relation.columns)
    return (
        f"## {relation.name}\n\n{relation.comment}\n\n{kind}. Key: {key}.\n\n"
        f"| Column | Type | Meaning | Allowed |\n|---|---|---|---|\n{rows}"
    )


def data_dictionary() -> str:
    sections = [_section(relation) for relation in sorted(RELATIONS, key=lambda relation: relation.name)]
    macros = "".join(f"| `{macro.name}({macro.parameters})` | {macro.comment} |\n" for macro in MACROS)
    return "\n".join([INTRODUCTION, *sections, f"## Macros\n\n| Macro | Gives |\n|---|---|\n{macros}"])


if __name__ == "__main__":
    print(data_dictionary(), end="")
