"""The command-line tools, one module per tool."""

import gc
import os

# The matrices are too small to gain from BLAS threads, and parallel jobs would oversubscribe the cores.
# BLAS reads these variables when NumPy is imported, so they are set here, before any tool's module loads.
for _variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ.setdefault(_variable, "1")

# Modules and tables are millions of small objects without reference cycles, so collect rarely, also while importing.
gc.set_threshold(50_000)
