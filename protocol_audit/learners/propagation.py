"""Expectation propagation for a Gaussian process with a probit likelihood.

Each row's likelihood is replaced by a Gaussian *site*. Its *cavity* is the posterior without that site, and
the *tilted* distribution is the cavity times the true likelihood. At the fixed point, posterior and tilted
distribution share their mean and variance on every row. Copies of a row share one site.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import erfcx, log_ndtr

from protocol_audit.learners import linalg
from protocol_audit.learners.linalg import Array

_MOST_SWEEPS = 200
_MEAN_STEPS = 4
_MOST_HALVINGS = 6
# Relative to the cavity's. A weaker site changes nothing, and would cost the posterior variance its digits.
_SMALLEST_PRECISION = 1e-8
_LARGEST_VARIANCE = 1e100


class Sites(NamedTuple):
    """Natural parameters: each site's precision, and its precision times its mean."""

    precision: Array
    shift: Array


class _Cavities(NamedTuple):
    """Cavities, with the slope and minus the curvature of log Φ(y·mean/√(1 + variance)) in their means."""

    mean: Array
    variance: Array
    slope: Array
    curvature: Array

    @classmethod
    def tilted(cls, mean: Array, variance: Array, signs: Array) -> "_Cavities":
        spread = np.sqrt(1 + variance)
        margin = signs * mean / spread
        hazard = np.sqrt(2 / np.pi) / erfcx(-margin / np.sqrt(2))
        curvature = (hazard * (margin + hazard)).clip(0.0, 1.0) / (1 + variance)
        return cls(mean, variance, signs * hazard / spread, curvature)

    def matching_sites(self) -> Sites:
        """The sites that give the posterior the tilted distribution's moments."""
        precision = self.curvature / (1 - self.variance * self.curvature)
        precision = np.maximum(precision, _SMALLEST_PRECISION / (self.variance + 1))
        return Sites(precision, self.slope * (1 + self.variance * precision) + self.mean * precision)


@dataclass(frozen=True, eq=False)
class Posterior:
    alpha: Array
    inverse_factor: Array
    """L⁻¹, where LLᵀ = K + the sites' variances. It lives in the workspace."""
    log_evidence: float
    sites: Sites
    left_out: Array
    """Each row's cavity mean over √(1 + variance): the probit of its class, given the other rows."""


def propagate(
    space: linalg.Workspace, signs: Array, counts: Array, tolerance: float, guess: Sites | None = None
) -> Posterior:
    """Update all sites in parallel until no row's moments are off by more than `tolerance`, relatively.

    `space` holds the prior covariance. `guess` is the sites of a similar fit to the same rows.
    """
    gram = space.gram
    if gram.diagonal().max() > _LARGEST_VARIANCE:
        raise linalg.NumericalError("The prior variance is too large to compute with. Lower `variance`.")
    sites = guess or _Cavities.tilted(np.zeros(len(signs)), gram.diagonal(), signs).matching_sites()
    damping, last_error = 1.0, np.inf
    for _ in range(_MOST_SWEEPS):
        noise = 1 / (counts * sites.precision)
        inverse_factor = linalg.invert_triangle(
            linalg.cholesky(linalg.plus_diagonal(gram, noise, space.factor))
        )
        variance = noise * (1 - noise * linalg.column_squares(inverse_factor))
        variance = np.maximum(variance, 0.0)
        remainder = 1 - variance * sites.precision
        if not remainder.min() > 0:  # Rounding has left some cavity without a variance.
            break
        shift, alpha, cavities = _match_means(inverse_factor, sites, variance / remainder, signs, counts)
        sites, matching = Sites(sites.precision, shift), cavities.matching_sites()
        error = max(
            np.max(np.abs(matching.precision - sites.precision) * variance),
            np.max(np.abs(cavities.slope - alpha / counts) * np.sqrt(variance) / remainder),
        )
        if error < tolerance:
            evidence = _log_evidence(inverse_factor, alpha, sites, cavities, signs, counts)
            left_out = cavities.mean / np.sqrt(1 + cavities.variance)
            return Posterior(alpha, inverse_factor, evidence, matching, left_out)
        # Parallel updates can oscillate, so steps shrink while the error grows, and then recover.
        damping = min(1.0, 1.5 * damping) if error < last_error else max(damping / 2, 0.05)
        last_error = error
        sites = Sites(*(old + damping * (new - old) for old, new in zip(sites, matching, strict=True)))
    raise linalg.NumericalError(
        "Expectation propagation did not converge. Standardise the features, or lower `variance`."
    )


def _match_means(
    inverse_factor: Array, sites: Sites, cavity_variance: Array, signs: Array, counts: Array
) -> tuple[Array, Array, _Cavities]:
    """Move the sites' means with their precisions held still: the new shifts, α and the cavities.

    These steps cost O(n²) each, and they cut the number of O(n³) sweeps to about a third.
    """
    gain = 1 + cavity_variance * sites.precision

    def solved(shift: Array) -> Array:
        return linalg.times_inverse(inverse_factor, shift / sites.precision)

    def mismatch(shift: Array, alpha: Array) -> tuple[_Cavities, Array, float]:
        """The cavities, the step in the shifts that would match their means, and the squared gap."""
        mean = (shift - gain * alpha / counts) / sites.precision
        cavities = _Cavities.tilted(mean, cavity_variance, signs)
        gap = cavities.slope - alpha / counts
        return cavities, gap * gain, float((counts * gain * cavity_variance) @ gap**2)

    shift, alpha = sites.shift, solved(sites.shift)
    cavities, step, size = mismatch(shift, alpha)
    for _ in range(_MEAN_STEPS):
        alpha_step = solved(step)
        for length in 0.5 ** np.arange(_MOST_HALVINGS):
            trial = shift + length * step, alpha + length * alpha_step
            trial_cavities, trial_step, trial_size = mismatch(*trial)
            if trial_size < size:
                shift, alpha = trial
                cavities, step, size = trial_cavities, trial_step, trial_size
                break
        else:
            break
    return shift, alpha, cavities


def _log_evidence(
    inverse_factor: Array, alpha: Array, sites: Sites, cavities: _Cavities, signs: Array, counts: Array
) -> float:
    """Rasmussen and Williams's equation 3.65, rearranged so that a vanishing site adds no large term."""
    tilted = log_ndtr(signs * cavities.mean / np.sqrt(1 + cavities.variance))
    widening = np.log1p(cavities.variance * sites.precision) / 2
    determinant = np.log(inverse_factor.diagonal() / np.sqrt(counts * sites.precision)).sum()
    return float(counts @ (tilted + widening) + determinant - alpha @ cavities.mean / 2)
