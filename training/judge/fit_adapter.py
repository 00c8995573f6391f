"""Fit the embedded judge's adapter, data/judge/adapter.safetensors. It takes about 40 minutes on two cores.

    python training/judge/fit_adapter.py DATA data/judge/adapter.safetensors

The adapter is a LoRA (Hu et al. 2021) on the upper layers. Run fit_calibration.py afterwards.
"""

import random
import re
import sys
from collections.abc import Iterator
from pathlib import Path

import torch
from examples import Example, all_examples
from labelled import read_all
from safetensors.torch import save_file

from overread.factcheck.judges.local.conversion import load, project_positions_once
from overread.settings.factcheck import STATEMENT_MODEL

RANK, SCALE, EPOCHS, LEARNING_RATE = 8, 2.0, 3, 7e-4
KEPT_SHARE = 0.75  # of the change; staying nearer the original model does better on new text (Wortsman et al. 2022)
MOST_TOKENS, ROWS_A_PASS, PASSES_A_STEP = 256, 4, 4
# Queries and keys stay as they are, so that the positions need projecting only once.
ADAPTED = re.compile(r".*layer\.([4-9]|1[01])\..*(value_proj|dense)|pooler\.dense|classifier")
OUTPUTS = ["yes", "maybe", "no"]  # the model's entailment, neutral and contradiction


class Adapted(torch.nn.Module):
    def __init__(self, layer: torch.nn.Linear) -> None:
        super().__init__()
        self.layer = layer
        self.down = torch.nn.Parameter(torch.randn(RANK, layer.in_features) / (3 * layer.in_features) ** 0.5)
        self.up = torch.nn.Parameter(torch.zeros(layer.out_features, RANK))

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        return self.layer(values) + values @ self.down.T.to(values.dtype) @ (SCALE * self.up.T).to(values.dtype)


def in_passes(examples: list[Example], rng: random.Random) -> Iterator[list[Example]]:
    """Examples of like length together, to save padding."""
    ordered = sorted(examples, key=lambda each: len(each.passage) + len(each.claim) + rng.uniform(0, 30))
    passes = [ordered[start : start + ROWS_A_PASS] for start in range(0, len(ordered), ROWS_A_PASS)]
    yield from rng.sample(passes, len(passes))


def fit(data: Path) -> dict[str, torch.Tensor]:
    rng, datasets = random.Random(0), read_all(data)
    torch.manual_seed(0)
    # The examples that are made by rule are made anew for each epoch.
    passes = [each for _ in range(EPOCHS) for each in in_passes(all_examples(datasets, rng), rng)]
    tokenizer, model = load(STATEMENT_MODEL)
    project_positions_once(model.to(torch.bfloat16))
    layers = {name: Adapted(layer) for name, layer in model.named_modules() if ADAPTED.fullmatch(name)}
    for name, layer in layers.items():
        model.set_submodule(name, layer)

    trained = [each for each in model.parameters() if each.requires_grad]
    optimiser = torch.optim.AdamW(trained, weight_decay=0.05)
    steps = len(passes) // PASSES_A_STEP + 1
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, LEARNING_RATE, steps, pct_start=0.06, anneal_strategy="linear", cycle_momentum=False
    )
    losses = []
    for number, examples in enumerate(passes, 1):
        passages, claims, answers, _ = map(list, zip(*examples, strict=True))
        inputs = tokenizer(passages, claims, padding=True, truncation=True, max_length=MOST_TOKENS, return_tensors="pt")
        wanted = torch.tensor([OUTPUTS.index(answer) for answer in answers])
        loss = torch.nn.functional.cross_entropy(model(**inputs).logits.float(), wanted, label_smoothing=0.03)
        loss.backward()
        losses.append(loss.item())
        if number % PASSES_A_STEP == 0:
            torch.nn.utils.clip_grad_norm_(trained, 1.0)
            optimiser.step()
            optimiser.zero_grad()
            schedule.step()
        if number % 100 == 0:
            print(f"{number} of {len(passes)}: loss {sum(losses[-100:]) / 100:.3f}", flush=True)
    return {
        f"{name}.{part}": matrix.detach().half()
        for name, layer in layers.items()
        for part, matrix in (("down", layer.down), ("up", KEPT_SHARE * SCALE * layer.up))
    }


if __name__ == "__main__":
    save_file(fit(Path(sys.argv[1])), sys.argv[2])
