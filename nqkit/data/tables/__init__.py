"""``read_table``: a table from a file as people save it, or a message that says what is unclear."""

from nqkit.data.tables.reader import read_table

__all__ = ["read_table"]
