"""M(dt): the curve, the distance kernels and the shape of a curve. Imports NumPy only."""
