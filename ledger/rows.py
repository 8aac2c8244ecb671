"""One row by its id, for the path that every record takes. The ORM spends five times longer composing such a query
than the database spends answering it, and an agent behind the gateway waits for that twice in each call."""

from collections.abc import Sequence
from functools import cache
from typing import Any, TypeVar

from django.db import connection, models

Row = TypeVar("Row", bound=models.Model)


def by_id(model: type[Row], id: str, *, lock: bool = False, defer: str = "") -> Row | None:
    """Like `filter(id=id).first()`, for models whose columns come from `ledger.fields`."""
    query, names, converters = _select(model, defer)
    with connection.cursor() as cursor:
        cursor.execute(query + (" FOR UPDATE" if lock and connection.features.has_select_for_update else ""), [id])
        found = cursor.fetchone()
    if found is None:
        return None
    values = [convert(value) if convert else value for convert, value in zip(converters, found, strict=True)]
    return model.from_db(connection.alias, names, values)


def update(row: Any, columns: Sequence[str]) -> None:
    """Like `save(update_fields=columns)`, for text, integers and bytes."""
    changes = ", ".join(f'"{column}" = %s' for column in columns)
    with connection.cursor() as cursor:
        values = [getattr(row, column) for column in columns]
        cursor.execute(f"UPDATE {row._meta.db_table} SET {changes} WHERE id = %s", [*values, row.id])


@cache
def _select(model: Any, defer: str) -> tuple[str, list[str], list[Any]]:
    fields = [field for field in model._meta.concrete_fields if field.name != defer]
    columns = ", ".join(f'"{field.column}"' for field in fields)
    converters = [getattr(getattr(field, "target_field", field), "from_db_value", None) for field in fields]
    return f"SELECT {columns} FROM {model._meta.db_table} WHERE id = %s", [f.attname for f in fields], converters
