"""A job for NumPy and pandas."""

import io

import numpy as np
import pandas as pd
from clock import turns

random = np.random.default_rng(1)


def analyse(rows=50_000):
    table = pd.DataFrame({"key": random.integers(0, 500, rows), "value": random.normal(size=rows)})
    table = pd.read_csv(io.StringIO(table.to_csv(index=False)))
    means = table.groupby("key")["value"].apply(lambda values: values.abs().mean())
    table.merge(means.rename("mean"), on="key").sort_values("value")
    np.linalg.svd(random.normal(size=(250, 250)))


for _ in turns():
    analyse()
