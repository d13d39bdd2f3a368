"""The log-likelihoods of all pdfs of a diagonal GMM, by matrix products.

Kaldi's gmm-compute-likes evaluates one frame and one pdf at a time, which is much slower.
"""

from collections.abc import Sequence

import numpy as np

from kaldi_mtd.arrays import Array

# The frames are scored in batches that fit the CPU cache.
_BATCH_SIZE = 600_000  # Gaussians times frames
_MIN_BATCH_LENGTH = 32
_BATCH_ALIGNMENT = 16
_MIN_EXPONENT = -30  # smaller terms are negligible, and subnormal results of exp are slow


class Mixtures:
    """The Gaussian mixtures of an acoustic model.

    `pdfs` has a matrix per pdf with a row per Gaussian. A row's product with (1, x, x^2) is that Gaussian's
    weighted log-likelihood of the frame x.
    """

    def __init__(self, pdfs: Sequence[Array]) -> None:
        # Group k holds the k-th Gaussian of every pdf that has one. With the largest mixtures first, each group
        # covers a prefix of the pdfs, so the log-sum-exp over a mixture needs only slices.
        pdf_order = np.argsort([-len(pdf) for pdf in pdfs], kind="stable")
        sorted_pdfs = [pdfs[index] for index in pdf_order.tolist()]
        rows: list[Array] = []
        group_starts = []
        for gaussian_index in range(len(sorted_pdfs[0])):
            group_starts.append(len(rows))
            rows.extend(pdf[gaussian_index] for pdf in sorted_pdfs if gaussian_index < len(pdf))
        self._coefficients = np.array(rows, np.float32)
        self._group_boundaries = group_starts[1:]
        self._sorted_index_by_pdf = np.argsort(pdf_order)

    def compute_log_likelihoods(self, features: Array) -> Array:
        """Return a matrix with a row per frame of `features` and a column per pdf."""
        frame_count = len(features)
        expanded_features = np.vstack([np.ones(frame_count), features.T, features.T**2], dtype=np.float32)
        result = np.empty((frame_count, len(self._sorted_index_by_pdf)), np.float32)
        aligned_length = _BATCH_SIZE // len(self._coefficients) // _BATCH_ALIGNMENT * _BATCH_ALIGNMENT
        batch_length = max(_MIN_BATCH_LENGTH, aligned_length)
        for start in range(0, frame_count, batch_length):
            batch = slice(start, start + batch_length)
            gaussian_scores = self._coefficients @ expanded_features[:, batch]
            result[batch] = self._compute_log_sum_exp(gaussian_scores)[self._sorted_index_by_pdf].T
        return result

    def _compute_log_sum_exp(self, gaussian_scores: Array) -> Array:
        """Reduce a row per Gaussian to a row per sorted pdf. This overwrites `gaussian_scores`."""
        groups = np.split(gaussian_scores, self._group_boundaries)
        maxima = groups[0].copy()
        for group in groups[1:]:
            np.maximum(maxima[: len(group)], group, out=maxima[: len(group)])
        for group in groups:
            group -= maxima[: len(group)]
        np.maximum(gaussian_scores, _MIN_EXPONENT, out=gaussian_scores)
        np.exp(gaussian_scores, out=gaussian_scores)
        sums = groups[0]
        for group in groups[1:]:
            sums[: len(group)] += group
        return np.asarray(np.log(sums) + maxima)
