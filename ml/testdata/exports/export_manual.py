"""Runs the training script of docs/models.md on made-up readings, which saves failure.keras."""

import os
import re

import keras
import numpy as np
from recording import CASES, FOLDER, record

keras.utils.set_random_seed(1)
readings = (np.random.normal(size=(2000, 3)) * [8, 15, 0.25] + [80, 180, 0.75]).round(2).astype(np.float32)
failed = (readings[:, 0] - 20 * readings[:, 2] + np.random.normal(size=2000) * 4 > 75).astype(np.float32)

os.chdir(FOLDER)
manual = (FOLDER / "../../../docs/models.md").read_text()
exec(re.findall(r"```python\n(.*?)```", manual, re.DOTALL)[0])

cases = np.r_[[[88, 185, 0.5]], readings[: CASES - 1].round()]  # the manual's own message comes first
file = FOLDER / "failure.keras"
record(file, cases.tolist(), keras.saving.load_model(file)(cases), order=["temperature", "pressure", "mass_flow"])
