"""Which MRI sequence a scan is, by a logistic regression on the lesion network's features."""

from collections.abc import Sequence
from typing import Self

import torch
from pydantic import FiniteFloat, model_validator
from torch import Tensor

from uncertainty_core.parameters import Record

LEAST_PROBABILITY = 0.6
REGULARISATION = 0.01  # scikit-learn's C, on standardised features


class SequenceProbe(Record):
    """A header's description is free text, and a NIfTI file has none.

    Attributes:
        names: The one that the model reads best is first.
        refused: Those among them that it does not read.
        weights: For each name, a weight for each of the layer's channels, and a bias.
    """

    layer: str
    names: tuple[str, ...]
    refused: tuple[str, ...] = ()
    weights: tuple[tuple[FiniteFloat, ...], ...]

    @model_validator(mode="after")
    def _is_a_matrix(self) -> Self:
        if len(self.weights) != len(self.names) or len({len(row) for row in self.weights}) != 1:
            raise ValueError("the sequences' weights are not a row for each name")
        return self

    @classmethod
    def fit(
        cls, layer: str, names: Sequence[str], refused: Sequence[str], x: Tensor, y: Tensor
    ) -> Self:
        """From ``(n, C)`` features, and ``(n,)`` indices into ``names``."""
        from sklearn.linear_model import LogisticRegression

        mean, spread = x.mean(0), x.std(0) + 1e-4
        search = LogisticRegression(C=REGULARISATION, class_weight="balanced", max_iter=500)
        search.fit(((x - mean) / spread).numpy(), y.numpy())
        weights = torch.from_numpy(search.coef_) / spread
        rows = torch.column_stack([weights, torch.from_numpy(search.intercept_) - weights @ mean])
        rows = torch.cat([0 * rows, rows]) if len(names) == 2 else rows
        rounded = tuple(tuple(round(value, 3) for value in row) for row in rows.tolist())
        return cls(layer=layer, names=tuple(names), refused=tuple(refused), weights=rounded)

    @property
    def read(self) -> list[str]:
        return [name for name in self.names if name not in self.refused]

    def name_of(self, features: Tensor) -> str:
        """From the ``(slices, C)`` features of one scan. It may be "this or that", or empty."""
        weights = features.new_tensor(self.weights)
        shares = (features @ weights[:, :-1].T + weights[:, -1]).softmax(1).mean(0)
        leads, indices = shares.topk(2)
        if leads[0] >= LEAST_PROBABILITY:
            return self.names[indices[0]]
        is_either = leads.sum() >= (1 + LEAST_PROBABILITY) / 2
        return " or ".join(self.names[index] for index in sorted(indices.tolist())) * bool(
            is_either
        )
