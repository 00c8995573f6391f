"""The templates of the report and of its chart."""

from jinja2 import Environment, PackageLoader, StrictUndefined

TEMPLATES = Environment(loader=PackageLoader(str(__package__), "."), autoescape=True, undefined=StrictUndefined)
TEMPLATES.filters["count"] = lambda number: f"{number or 0:,}"
TEMPLATES.filters["percent"] = "{:.1%}".format
