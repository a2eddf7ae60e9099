"""Trains failure.h5, the demo's model, on simulated presses. Needs Keras 3.

Its inputs are temperature (°C), pressure (bar) and mass flow (kg/s), in that order.
"""

from pathlib import Path

import keras
import numpy as np
from numpy.typing import NDArray


def simulate(count: int) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """Returns readings, and whether each press then failed."""
    random = np.random.default_rng(7)
    readings = random.uniform([15, 100, 0.05], [125, 260, 1.0], size=(count, 3))
    temperature, pressure, flow = readings.T
    stress = (temperature - 85) / 3 + (pressure - 180) / 25 - (flow - 0.55) / 0.15
    return readings, random.logistic(size=count) < stress


def main() -> None:
    keras.utils.set_random_seed(7)
    readings, failed = simulate(60_000)
    normalization = keras.layers.Normalization()
    normalization.adapt(readings)
    model = keras.Sequential([
        keras.Input((3,), name="readings"),
        normalization,
        keras.layers.Dense(16, activation="relu"),
        keras.layers.Dense(8, activation="relu"),
        keras.layers.Dense(1, activation="sigmoid"),
    ])
    model.compile(keras.optimizers.Adam(0.003), "binary_crossentropy")
    model.fit(readings, failed, batch_size=512, epochs=20, verbose=0)
    model.save(Path(__file__).with_name("failure.h5"), include_optimizer=False)


if __name__ == "__main__":
    main()
