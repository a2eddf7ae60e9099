"""Records what a framework predicts for a model that it has just exported."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

CASES = 6
FOLDER = Path(__file__).parent


def random_inputs(*shape: int) -> NDArray[np.float32]:
    """Returns eighths, which are short to write and exact as float32."""
    return (np.random.default_rng(1).normal(size=(CASES, *shape)) * 10).round().astype(np.float32) / 8


def record(file: Path, inputs: list[Any], outputs: Any, settings: str = "", order: list[str] | None = None) -> None:
    """Writes the cases of a model. An input is one event's values, or a list of such."""
    outputs = np.asarray(outputs, dtype=np.float64).reshape(len(inputs))
    if not outputs.std() > 1e-3:
        raise ValueError(f"{file.name} hardly depends on its input, so it would test nothing")
    first = inputs[0][0] if isinstance(inputs[0][0], list) else inputs[0]
    order = order or [f"x{i}" for i in range(len(first))]
    write(file, {"settings": settings, "order": order, "inputs": inputs, "outputs": outputs.round(8).tolist()})


def record_refusal(file: Path, words: str, settings: str = "") -> None:
    """Writes the words with which a model must be refused."""
    write(file, {"settings": settings, "order": ["x0"], "refusal": words})


def write(file: Path, content: dict[str, Any]) -> None:
    file.with_name(file.name + ".json").write_text(json.dumps(content, separators=(",", ":")) + "\n")
