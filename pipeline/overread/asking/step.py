"""The step that asks a model about each item, and makes its reply's fields into columns."""

import re
import unicodedata
from collections.abc import Mapping
from importlib.resources import files
from string import Formatter, Template
from typing import Any

import polars as pl
from pydantic import BaseModel

from overread.asking.reply import columns_of, quotes_of
from overread.core.batch import Batch
from overread.core.models.exchange import Failure, Request
from overread.core.steps import Model, ModelStep
from overread.core.store.schema import arrow_schema
from overread.errors import ConfigError

_LOOKALIKES = str.maketrans("\u2018\u2019\u201c\u201d\u2010\u2011\u2013\u2014", "''\"\"----")


class Ask(ModelStep):
    """`prompt` names columns in braces. With `where`, only the items for which that is true are asked about."""

    def __init__(
        self, prompt: str, reply: type[BaseModel], *, key: str, where: pl.Expr | None = None, name: str | None = None
    ) -> None:
        if not (isinstance(reply, type) and issubclass(reply, BaseModel)):
            raise ConfigError("reply: expected a pydantic model's class")
        self.name, self.reply, self.types, self.quotes = name, reply, columns_of(reply), quotes_of(reply)
        self.columns = list(self.types)
        self._key, self._where, self._pieces = key, where, _pieces(prompt)
        self.placeholders = [column for _, column in self._pieces if column]
        self._system = _instructions(reply, self.quotes)

    def ask(self, batch: Batch, model: Model) -> Batch:
        return self.ask_about(batch, batch.items, model)

    def ask_about(self, batch: Batch, rows: pl.DataFrame, model: Model) -> Batch:
        """`rows` has the columns that the prompt names, for each of the batch's items."""
        if absent := {*self.placeholders, *self.quotes.values()} - set(rows.columns):
            raise ConfigError(f"the prompt or a quote names the column {min(absent)}, which the items do not have")
        chosen = (
            pl.repeat(True, len(rows), eager=True)
            if self._where is None
            else rows.select(self._where.fill_null(False)).to_series()
        )
        prompts = rows.select(
            pl.concat_str(each for text, column in self._pieces for each in _parts(text, column))
        ).to_series()
        reasons = pl.select(pl.when(chosen).then(self._unaskable(rows, prompts, model))).to_series()
        asked = (chosen & reasons.is_null()).arg_true()

        quoted = rows.select(pl.col(column).cast(pl.String).alias(field) for field, column in self.quotes.items())
        sources = quoted[asked].to_dicts() if self.quotes else [{}] * len(asked)
        about = zip(batch.items[self._key].gather(asked), prompts.gather(asked), sources, strict=True)
        answers = model.ask([self._request(*each) for each in about])

        failures = pl.Series([each.detail if isinstance(each, Failure) else None for each in answers], dtype=pl.String)
        values = ["{}" if isinstance(each, Failure) else each.model_dump_json(by_alias=False) for each in answers]
        place_of_answer = pl.repeat(None, len(rows), dtype=pl.UInt32, eager=True).scatter(
            asked, pl.int_range(len(asked), eager=True)
        )
        reasons = reasons.scatter(asked, failures)
        batch = batch.with_columns(self._typed(values).select(pl.all().gather(place_of_answer)).get_columns())
        return batch.with_pending(reasons).with_columns(is_checked=chosen & reasons.is_null())

    def identity(self) -> object:
        return [self._pieces, self._system, self.reply.model_json_schema(), str(self._where)]

    def _unaskable(self, rows: pl.DataFrame, prompts: pl.Series, model: Model) -> pl.Expr:
        """A prompt is never cut to fit, and a question about nothing has no answer."""
        blanks = rows.select(pl.col(set(self.placeholders)).cast(pl.String).str.strip_chars().fill_null("") == "")
        is_blank = blanks.select(pl.all_horizontal(pl.all())).to_series()
        is_too_long = prompts.str.len_chars() + len(self._system) > model.spec.prompt_characters
        return (
            pl.when(is_blank)
            .then(pl.lit(f"its {' and '.join(dict.fromkeys(self.placeholders))} is empty"))
            .when(is_too_long)
            .then(pl.lit("the prompt does not fit the model's context window; raise context_tokens"))
        )

    def _request(self, item: str, prompt: str, sources: Mapping[str, str | None]) -> Request[Any]:
        def objection(reply: BaseModel) -> str | None:
            for field, text in sources.items():
                value = getattr(reply, field)
                quotes = value if isinstance(value, list) else [] if value is None else [value]
                if not all(_is_quote(str(quote), text or "") for quote in quotes):
                    return f"{field} is not copied exactly from {self.quotes[field]}"
            return None

        return Request(item, self._system, prompt, self.reply, objection)

    def _typed(self, replies: list[str]) -> pl.DataFrame:
        texts = pl.Series(replies, dtype=pl.String)
        kinds = pl.DataFrame(arrow_schema(self.types).empty_table()).schema
        return texts.str.json_decode(pl.Struct(kinds)).struct.unnest()


def _pieces(prompt: str) -> list[tuple[str, str | None]]:
    """Each stretch of the prompt's own text, and the column that follows it."""
    advice = "a column goes in braces, as in {text}, and a brace of the prompt's own is written twice"
    try:
        parsed = list(Formatter().parse(prompt))
    except ValueError:
        raise ConfigError(f"prompt: {advice}") from None
    if not any(column for _, column, _, _ in parsed) or any(column == "" or style for _, column, style, _ in parsed):
        raise ConfigError(f"prompt: {advice}")
    return [(text, column) for text, column, _, _ in parsed]


def _parts(text: str, column: str | None) -> list[pl.Expr]:
    return [pl.lit(text), pl.col(column).cast(pl.String).fill_null("")] if column else [pl.lit(text)]


def _instructions(reply: type[BaseModel], quotes: Mapping[str, str]) -> str:
    """Not every server shows its model the schema, so the fields are spelled out too."""
    lines = []
    for name, field in reply.model_fields.items():
        notes = [field.description, f"words copied exactly from the {quotes[name]}" if name in quotes else None]
        lines.append(": ".join(filter(None, [f"- {field.alias or name}", "; ".join(filter(None, notes))])))
    template = Template((files("overread.prompts") / "ask" / "system.md").read_text("utf-8"))
    return template.substitute(fields="\n".join(lines))


def _is_quote(quote: str, text: str) -> bool:
    """Whether the text has these whole words, but for letter case, spacing and the style of quotation marks."""
    words, folded = (
        " ".join(unicodedata.normalize("NFKC", each).translate(_LOOKALIKES).casefold().split())
        for each in (quote, text)
    )
    starts, ends = (r"(?<![a-z0-9])" * words[:1].isalnum(), r"(?![a-z0-9]|[.,]\d)" * words[-1:].isalnum())
    return bool(words and re.search(starts + re.escape(words) + ends, folded))
