"""The tables of `contrib.lookup` whose first argument has another name in the core."""

from typing import Any

from tf1_compat import v1

__all__ = ["index_table_from_tensor", "index_to_string_table_from_tensor"]


def index_table_from_tensor(mapping: Any, *args: Any, **kwargs: Any) -> Any:
    return v1.python.ops.lookup_ops.index_table_from_tensor(mapping, *args, **kwargs)


def index_to_string_table_from_tensor(mapping: Any, *args: Any, **kwargs: Any) -> Any:
    return v1.python.ops.lookup_ops.index_to_string_table_from_tensor(mapping, *args, **kwargs)
