"""The tables of `contrib.lookup` whose parameters differ from the core's."""

from typing import Any

import tensorflow.compat.v1 as tf

from tf1_compat import v1
from tf1_compat.v1._contrib.renamed import with_parameters

__all__ = ["HashTable", "index_table_from_tensor", "index_to_string_table_from_tensor"]

_tables = v1.python.ops.lookup_ops
index_table_from_tensor = with_parameters(_tables.index_table_from_tensor, "mapping=vocabulary_list")
index_to_string_table_from_tensor = with_parameters(
    _tables.index_to_string_table_from_tensor, "mapping=vocabulary_list"
)


class HashTable(tf.lookup.StaticHashTable):
    """A table that never changes. Those with one `shared_name` are one table."""

    def __init__(
        self, initializer: Any, default_value: Any, shared_name: str | None = None, name: str | None = None
    ) -> None:
        self._given_shared_name = shared_name
        super().__init__(initializer, default_value, name)

    def _create_resource(self) -> Any:
        self._shared_name: str = self._given_shared_name or self._shared_name
        return super()._create_resource()

    @property
    def init(self) -> Any:
        return self.initializer
