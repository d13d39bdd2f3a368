"""Random tables for the tests of the tree learner."""

import pandas as pd


def generate_attribute_table(row_count, rng):
    """Return an independent attribute of each type, and no target."""
    return pd.DataFrame(
        {
            "continuous": rng.normal(size=row_count),
            "integer": rng.integers(5, size=row_count),
            "letter": rng.choice(list("abcdefghijklmnop"), row_count),
        }
    )
