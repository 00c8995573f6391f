"""Export classifications, and read them back with a strict parser."""

import json
from pathlib import Path

from overread.core.store.layout import Store
from overread.operations.export import export


def strictly(text):
    def refuse(constant):
        raise ValueError(f"{constant} is not JSON")

    def each_once(pairs):
        assert len(dict(pairs)) == len(pairs)
        return dict(pairs)

    return json.loads(text, parse_constant=refuse, object_pairs_hook=each_once)


def exported(*inputs, folder="export", skip_missing=False):
    store = Store(Path(".overread").absolute())
    (path,), _ = export(store, Path(folder), "csv", ["classifications"], list(inputs) or None, skip_missing)
    return [strictly(line) for line in path.read_text().splitlines()]
