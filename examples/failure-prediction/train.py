"""Trains one model on features.csv: `train.py network` with Keras, or `train.py trees` with XGBoost.

Its predictions go into risk.expected.jsonl, which every box checks before it applies the models.
"""

import csv
import json
import sys
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

READINGS = ["air", "process", "speed", "torque", "wear"]
ORDER = READINGS + ["power", "warming", "grade"]
EXPECTED = Path("risk.expected.jsonl")

Table = NDArray[np.float32]


def network(inputs: Table, failed: Table) -> Table:
    import keras

    keras.utils.set_random_seed(1)
    scaling = keras.layers.Normalization()
    scaling.adapt(inputs)
    model = keras.Sequential([
        keras.Input((len(ORDER),)),
        scaling,
        keras.layers.Dense(16, activation="relu"),
        keras.layers.Dense(1, activation="sigmoid"),
    ])
    model.compile(keras.optimizers.Adam(0.03), "binary_crossentropy")
    model.fit(inputs, failed, batch_size=128, epochs=20, verbose=0)
    model.save("failure.keras")
    return model.predict(inputs, verbose=0)[:, 0]


def trees(inputs: Table, failed: Table) -> Table:
    from onnxmltools import convert_xgboost
    from onnxmltools.convert.common.data_types import FloatTensorType
    from xgboost import XGBClassifier

    model = XGBClassifier(n_estimators=20, max_depth=3, n_jobs=1).fit(inputs, failed)
    exported = convert_xgboost(model, initial_types=[("inputs", FloatTensorType([None, len(ORDER)]))])
    Path("failure.onnx").write_bytes(exported.SerializeToString())
    return model.predict_proba(inputs)[:, 1]


def expect(rows: list[dict[str, str]], field: str, predictions: Table) -> None:
    """Writes the readings with one model's predictions, and keeps those of the other."""
    earlier = map(json.loads, EXPECTED.read_text().splitlines()) if EXPECTED.exists() else []
    by_time = {result["time"]: result for result in earlier}
    with EXPECTED.open("w") as file:
        for row, prediction in zip(rows, predictions):
            readings = {"time": row["time"], "quality": row["quality"]} | {name: float(row[name]) for name in READINGS}
            print(json.dumps(by_time.get(row["time"], {}) | readings | {field: float(prediction)}), file=file)


def main(field: str) -> None:
    with open("features.csv") as file:
        rows = list(csv.DictReader(file))
    inputs = np.array([[float(row[name]) for name in ORDER] for row in rows], dtype=np.float32)
    failed = np.array([float(row["failed"]) for row in rows], dtype=np.float32)
    Path("order.json").write_text(json.dumps({"order": ORDER}) + "\n")
    expect(rows, field, {"network": network, "trees": trees}[field](inputs, failed))


if __name__ == "__main__":
    main(sys.argv[1])
