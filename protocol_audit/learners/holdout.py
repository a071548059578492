"""Squared error of kernel ridge regression on held-out rows: k-fold, a validation set, repeated splits."""

from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.model_selection import GroupKFold, GroupShuffleSplit, KFold, ShuffleSplit, check_cv

from protocol_audit.errors import AuditError
from protocol_audit.learners import linalg
from protocol_audit.learners.criteria import Criterion, Evaluation, MovingGram, Objective, squared_error_loss
from protocol_audit.learners.linalg import Array, Indices, Params
from protocol_audit.learners.models import KernelMachine, RidgeMachine
from protocol_audit.learners.solvers import RidgeSystem, Sample, require_memory


class _Fold(NamedTuple):
    """One split's residuals r, and the factors in d(Σr²) = −2⟨adjoint·alphaᵀ, dK⟩ − 2·by_ridge·dλ."""

    residuals: Array
    adjoint: Array
    alpha: Array
    by_ridge: float


class HoldOut(Criterion):
    """The mean squared residual over the held-out rows of every split."""

    model = RidgeMachine
    model_names = "kernel ridge models"

    def _splitter(self, rows: int, grouped: bool) -> Any:
        raise NotImplementedError

    def bind(self, model: KernelMachine, sample: Sample, groups: ArrayLike | None = None) -> Objective:
        X, targets = sample.X, sample.targets - sample.targets.mean(axis=0)
        require_memory(len(X))
        splits = self._splits(sample, groups)
        gram = MovingGram(model, X)
        space = gram.space
        held_out = sum(len(held) for _, held in splits)
        terms = held_out * targets.shape[1]
        # One inversion costs about as much as two refits, and then serves every split.
        shares_inverse = len(splits) > 2 and all(_drops_small_block(*split, len(X)) for split in splits)
        folds_of = _from_one_inverse if shares_inverse else _by_refitting

        def objective(params: Params, with_gradient: bool) -> Evaluation:
            gram.move_to(params)
            ridge = params["regularisation"]
            folds = list(folds_of(space, ridge, targets, splits))
            value = sum(float((fold.residuals**2).sum()) for fold in folds) / terms
            loss, slope = squared_error_loss(value, targets, min(held_out, len(X)))
            if not with_gradient:
                return Evaluation(value, loss, {})

            adjoints = -2 * slope / terms * np.hstack([fold.adjoint for fold in folds])
            sensitivity = np.matmul(adjoints, np.hstack([fold.alpha for fold in folds]).T, out=space.factor)
            by_ridge = -2 * slope / terms * ridge * sum(fold.by_ridge for fold in folds)
            return Evaluation(value, loss, {"regularisation": by_ridge, **gram.gradient(sensitivity)})

        return objective

    def _splits(self, sample: Sample, groups: ArrayLike | None) -> list[tuple[Indices, Indices]]:
        rows, targets = np.arange(len(sample.X)), sample.targets
        labels = targets[:, 0] if targets.shape[1] == 1 else targets.argmax(axis=1)
        try:
            splitter = self._splitter(len(rows), groups is not None)
            splits = [(rows[fit], rows[held]) for fit, held in splitter.split(sample.X, labels, groups)]
        except (ValueError, IndexError) as error:
            raise AuditError(f"{type(self).__name__} cannot split {len(rows)} rows: {error}") from error
        if not splits or not all(len(fit) and len(held) for fit, held in splits):
            raise AuditError(
                f"{type(self).__name__} leaves no rows to fit, or none to hold out. Give it some of each."
            )
        if any(np.isin(held, fit).any() for fit, held in splits):
            raise AuditError(f"{type(self).__name__} holds out rows that it also fits. Keep the two apart.")
        return splits


@dataclass(frozen=True)
class CrossValidation(HoldOut):
    """k-fold squared error. `cv` is a number of shuffled folds, a splitter or a list of splits."""

    cv: Any = 5
    seed: int = 0

    def _splitter(self, rows: int, grouped: bool) -> Any:
        if isinstance(self.cv, Integral):
            return (GroupKFold if grouped else KFold)(self.cv, shuffle=True, random_state=self.seed)
        return check_cv(self.cv)


@dataclass(frozen=True)
class SplitSample(HoldOut):
    """Squared error over `repeats` random splits, each holding out `share` of the rows (or of the groups)."""

    repeats: int = 10
    share: float = 0.1
    seed: int = 0

    def _splitter(self, rows: int, grouped: bool) -> Any:
        splitter = GroupShuffleSplit if grouped else ShuffleSplit
        return splitter(self.repeats, test_size=self.share, random_state=self.seed)


@dataclass(frozen=True)
class ValidationSet(HoldOut):
    """Squared error on one validation set: `rows` is their positions, or the share to draw at random."""

    rows: Any = 0.25
    seed: int = 0

    def _splitter(self, rows: int, grouped: bool) -> Any:
        if isinstance(self.rows, float):
            return SplitSample(1, self.rows, self.seed)._splitter(rows, grouped)
        if np.ndim(self.rows) != 1:
            raise ValueError(f"`rows` is {self.rows!r}. Give a list of positions, or a share such as 0.25.")
        held = np.arange(rows)[np.asarray(self.rows)]
        return check_cv([(np.setdiff1d(np.arange(rows), held), held)])


def _drops_small_block(fit: Indices, held: Indices, rows: int) -> bool:
    """Whether the split fits all rows but those held out, and these are few enough to beat refitting."""
    return len(held) <= len(fit) and np.array_equal(np.sort(np.concatenate([fit, held])), np.arange(rows))


def _from_one_inverse(
    space: linalg.Workspace, ridge: float, targets: Array, splits: list[tuple[Indices, Indices]]
) -> Iterator[_Fold]:
    """Without block B its residuals are M_BB⁻¹α_B, with M and α from the fit to all rows."""
    inverse = RidgeSystem(space.gram, ridge, space.factor).into_inverse().into_matrix(space.spare)
    alpha = inverse @ targets
    for _, held in splits:
        columns = inverse[:, held]
        factor = linalg.cholesky(columns[held])
        residuals = linalg.solve(factor, alpha[held])
        adjoint, refitted = columns @ linalg.solve(factor, residuals), alpha - columns @ residuals
        yield _Fold(residuals, adjoint, refitted, float(np.vdot(adjoint, refitted)))


def _by_refitting(
    space: linalg.Workspace, ridge: float, targets: Array, splits: list[tuple[Indices, Indices]]
) -> Iterator[_Fold]:
    for fit, held in splits:
        within, across = space.gram[np.ix_(fit, fit)].T, space.gram[np.ix_(held, fit)]
        system = RidgeSystem(within, ridge, out=within)
        coefficients, bias = system.solve(targets[fit])
        residuals = targets[held] - across @ coefficients - bias
        through_alpha = -system.solve(across.T @ residuals, residuals.sum(axis=0))[0]
        alpha, adjoint = np.zeros_like(targets), np.zeros_like(targets)
        np.add.at(alpha, fit, coefficients)
        np.add.at(adjoint, held, residuals)
        np.add.at(adjoint, fit, through_alpha)
        yield _Fold(residuals, adjoint, alpha, float(np.vdot(through_alpha, coefficients)))
