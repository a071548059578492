"""The marginal likelihood of the Gaussian process classifier."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from protocol_audit.learners import linalg
from protocol_audit.learners.arrays import Params
from protocol_audit.learners.criteria.base import Criterion, Evaluation, Objective, distinct_rows, summed
from protocol_audit.learners.gram import MovingGram
from protocol_audit.learners.models.base import KernelMachine
from protocol_audit.learners.models.gaussian_process import EPGaussianProcessClassifier
from protocol_audit.learners.sample import Sample
from protocol_audit.learners.solvers.propagation import Sites, propagate


@dataclass(frozen=True)
class Evidence(Criterion):
    """Minus the log evidence, as expectation propagation approximates it.

    `tolerance` is the relative error left in each row's moments. The evidence errs by about its square.
    """

    tolerance: float = 2e-3

    model = EPGaussianProcessClassifier
    model_names = "the Gaussian process classifier"

    def bind(self, model: KernelMachine, sample: Sample, groups: ArrayLike | None = None) -> Objective:
        sample = distinct_rows(sample)
        gram = MovingGram(model, sample.X)
        space = gram.space
        last_sites: dict[int, Sites] = {}

        def one_class(column: int, with_gradient: bool) -> Evaluation:
            signs = sample.targets[:, column]
            posterior = propagate(space, signs, sample.counts, self.tolerance, last_sites.get(column))
            last_sites[column] = posterior.sites
            loss = -posterior.log_evidence
            if not with_gradient:
                return Evaluation(loss, loss, {}, posterior.left_out)

            # At the fixed point the sites' own movement drops out, leaving ½((K + S)⁻¹ − ααᵀ). The lower
            # triangle with half its diagonal stands for half of the symmetric inverse.
            sensitivity = linalg.lower_inverse(posterior.inverse_factor)
            np.fill_diagonal(sensitivity, sensitivity.diagonal() / 2)
            sensitivity = linalg.add_product(sensitivity, posterior.alpha, -posterior.alpha / 2)
            by_variance = np.vdot(sensitivity.T, space.gram.T)
            gradient = {"variance": by_variance, **gram.gradient(sensitivity)}
            return Evaluation(loss, loss, gradient, posterior.left_out)

        def objective(params: Params, with_gradient: bool) -> Evaluation:
            gram.move_to(params, scale=params["variance"])
            return summed([one_class(column, with_gradient) for column in range(sample.targets.shape[1])])

        return objective
