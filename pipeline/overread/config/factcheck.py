"""The fact check's settings."""

from overread.config.parts import Positive, Section


class FactCheckSettings(Section):
    """The [factcheck] section."""

    max_search_results: Positive = 50
