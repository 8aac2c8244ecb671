"""Backends of the store. Each adds `write_once`, `stream`, `names` and `destroy` to a Django storage."""
