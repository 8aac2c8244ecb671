"""Backends of the store. Each adds to a Django storage what `ledger.store` needs, such as writing once."""
