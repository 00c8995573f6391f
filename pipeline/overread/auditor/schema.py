"""The audit's stored tables."""

from overread.core.store.schema import shipped_schemas

SCHEMA = shipped_schemas()["audit"]
