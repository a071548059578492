"""Leave-one-out squared error of kernel ridge regression, in closed form."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from protocol_audit.learners import linalg
from protocol_audit.learners.arrays import Params
from protocol_audit.learners.criteria.base import (
    Criterion,
    Evaluation,
    Objective,
    distinct_rows,
    squared_error_loss,
)
from protocol_audit.learners.gram import MovingGram
from protocol_audit.learners.models.base import KernelMachine
from protocol_audit.learners.models.ridge import RidgeMachine
from protocol_audit.learners.sample import Sample
from protocol_audit.learners.solvers.ridge import RidgeSystem


@dataclass(frozen=True)
class Press(Criterion):
    """The mean squared leave-one-out residual (Allen's PRESS over n), at the cost of one inversion."""

    model = RidgeMachine
    model_names = "kernel ridge models"

    def bind(self, model: KernelMachine, sample: Sample, groups: ArrayLike | None = None) -> Objective:
        sample = distinct_rows(sample)
        counts = sample.counts
        targets = sample.targets - sample.targets.mean(axis=0)  # The bias absorbs a shift; rounding does not.
        gram = MovingGram(model, sample.X)
        space = gram.space
        terms = sample.size * targets.shape[1]

        def objective(params: Params, with_gradient: bool) -> Evaluation:
            ridge = params["regularisation"]
            inverse = RidgeSystem(gram.move_to(params), ridge / counts, space.factor).into_inverse()
            alpha = inverse @ targets
            # Leaving out one of m copies of a row: the usual α/Mᵢᵢ when m is 1.
            others = (counts - 1) / ridge
            divisor = others + inverse.diagonal / counts
            residuals = alpha / divisor[:, None]
            squares = (residuals**2).sum(axis=1)
            value = float(counts @ squares) / terms
            loss, slope = squared_error_loss(value, targets, sample.size)
            if not with_gradient:
                return Evaluation(value, loss, {}, sample.targets - residuals)

            weights = 2 * slope / terms * counts / divisor
            pulled = inverse @ (weights[:, None] * residuals)
            curvature = np.abs(weights * squares)
            sensitivity = inverse.weighted_square(curvature / counts, space.spare, gram.allowed_error)
            sensitivity = linalg.add_product(sensitivity, -pulled, alpha)
            by_ridge = sensitivity.diagonal() @ (ridge / counts) + curvature @ others
            return Evaluation(value, loss, {"regularisation": by_ridge, **gram.gradient(sensitivity)})

        return objective
