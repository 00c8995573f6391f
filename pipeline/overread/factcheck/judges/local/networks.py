"""Run Hugging Face models over many texts. Only this file imports torch."""

import threading
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

from overread.errors import ConfigError, first_line

MOST_TOKENS = 448
# Padding is all waste on a CPU, while a GPU needs large batches to be busy.
BATCH_TOKENS = {"cpu": 512, "gpu": 16_384}

_NLI_LABELS = (("entail", "support"), ("neutral", "not", "nei"), ("contradict", "refute"))
_LOCK = threading.RLock()  # tokenizers are not thread-safe, and one pass uses every core anyway


def relevance(name: str, pairs: Sequence[tuple[str, str]]) -> np.ndarray:
    """The logit that each (statement, passage) is relevant."""
    if not pairs:
        return np.zeros(0)
    with _LOCK:
        network = _load(name, "AutoModelForSequenceClassification")
        if network.model.config.num_labels != 1:
            raise ConfigError(f"relevance_model {name}: expected a cross-encoder with one output")
        return network.run(pairs, lambda batch: network.model(**batch).logits)[:, 0]


def entailment(name: str, pairs: Sequence[tuple[str, str]]) -> np.ndarray:
    """For each (passage, statement), the logits of entailment, neutral and contradiction."""
    with _LOCK:
        network = _load(name, "AutoModelForSequenceClassification")
        labels = network.model.config.id2label.items()
        order = [at for starts in _NLI_LABELS for at, label in labels if label.lower().startswith(starts)]
        if len(order) != len(_NLI_LABELS):
            raise ConfigError(f"statement_model {name}: expected the labels entailment, neutral and contradiction")
        return network.run(pairs, lambda batch: network.model(**batch).logits[:, order])


def yes_over_no(name: str, prompts: Sequence[tuple[str, str]]) -> np.ndarray:
    """For each (passage, question), the log odds that the reply starts with yes and not with no."""
    with _LOCK:
        network = _load(name, "AutoModelForSeq2SeqLM")
        yes, no = (
            [network.tokenizer.encode(word, add_special_tokens=False)[0] for word in (answer, answer.title())]
            for answer in ("yes", "no")
        )

        def first_step(batch: Any) -> Any:
            start = torch.full_like(batch["input_ids"][:, :1], network.model.config.decoder_start_token_id)
            logits = network.model(**batch, decoder_input_ids=start, use_cache=False).logits[:, 0]
            return logits[:, yes].logsumexp(1) - logits[:, no].logsumexp(1)

        return network.run(prompts, first_step)


class _Network:
    def __init__(self, name: str, kind: str) -> None:
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self.device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        model, report = getattr(transformers, kind).from_pretrained(name, dtype=torch.float32, output_loading_info=True)
        if report["missing_keys"]:  # they would be filled with random numbers
            raise ValueError("it was not trained for this task")
        self.model = model.to(self.device).eval()
        if model.config.model_type == "deberta-v2":
            _project_positions_once(model)

    def run(self, pairs: Sequence[tuple[str, str]], forward: Callable[[Any], Any]) -> np.ndarray:
        encoded = self.tokenizer(*map(list, zip(*pairs, strict=True)), truncation=True, max_length=MOST_TOKENS)
        lengths = np.array([len(tokens) for tokens in encoded["input_ids"]])
        order, outputs = np.argsort(lengths, kind="stable"), []
        with torch.inference_mode():
            for rows in _batches(order, lengths, BATCH_TOKENS["cpu" if self.device.type == "cpu" else "gpu"]):
                chosen = {name: [values[row] for row in rows] for name, values in encoded.items()}
                outputs.append(forward(self.tokenizer.pad(chosen, return_tensors="pt").to(self.device)).cpu().numpy())
        logits: np.ndarray = np.concatenate(outputs)[np.argsort(order)].astype(float)
        if not np.isfinite(logits).all():
            raise FloatingPointError
        return logits


@cache
def _load(name: str, kind: str) -> _Network:
    try:
        return _Network(str(Path(name).expanduser()) if name.startswith("~") else name, kind)
    except Exception as error:  # the hub, the tokenizer and the weights' format each have their own
        raise ConfigError(f"cannot load the model {name}: {first_line(error)}") from error


def _batches(order: np.ndarray, lengths: np.ndarray, tokens: int) -> Iterator[list[int]]:
    """Rows of like length together."""
    batch: list[int] = []
    for row in order.tolist():
        if batch and (len(batch) + 1) * lengths[row] > tokens:
            yield batch
            batch = []
        batch.append(row)
    yield batch


def _project_positions_once(model: Any) -> None:
    """DeBERTa projects its constant table of relative positions in every layer of every pass.

    That costs as much as reading 85 tokens. The table is told from a text by its length, which no text reaches.
    """
    for layer in model.base_model.encoder.layer:
        attention = layer.attention.self
        rows = 2 * getattr(attention, "pos_ebd_size", 0)
        if rows > MOST_TOKENS:
            for projection in (attention.query_proj, attention.key_proj):
                projection.forward = _remembering(projection.forward, rows)


def _remembering(project: Callable[[Any], Any], rows: int) -> Callable[[Any], Any]:
    projected: list[Any] = []

    def forward(values: Any) -> Any:
        if values.shape[1] != rows:
            return project(values)
        if not projected:
            projected.append(project(values))
        return projected[0]

    return forward
