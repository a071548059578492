"""Tells which transformers and statistics learn from labels, from features, or nothing that matters."""

from typing import Any, Literal

from protocol_audit.leakage.records import Fit
from protocol_audit.leakage.watch.state import Op, State
from protocol_audit.leakage.watch.store import Tagged
from protocol_audit.leakage.watch.tags import PREDICTED
from protocol_audit.leakage.watch.values import inherits

_STATISTICS = {"mean", "std", "var", "median", "nanmean", "nanstd", "nanmedian", "min", "max", "ptp", "svd"}
# These learn only the names of categories, or nothing.
_HARMLESS = (
    *("OneHotEncoder", "OrdinalEncoder", "LabelEncoder", "LabelBinarizer", "MultiLabelBinarizer"),
    *("FunctionTransformer", "Normalizer", "PolynomialFeatures", "Binarizer", "HashingVectorizer"),
    *("DictVectorizer", "FeatureHasher", "RBFSampler", "BaseRandomProjection", "MissingIndicator"),
)
_MOST_FITS = 5000


def learns_from(transformer: Any) -> Literal["supervised", "preparation"] | None:
    """Whether a transformer learns from labels, from features alone, or nothing."""
    for holder in ("steps", "transformers", "transformer_list"):
        if isinstance(members := getattr(transformer, holder, None), list):
            found = {learns_from(member[1]) for member in members}
            return (
                "supervised" if "supervised" in found else "preparation" if "preparation" in found else None
            )
    if transformer is None or isinstance(transformer, str) or inherits(transformer, *_HARMLESS):
        return None
    if inherits(transformer, "SimpleImputer") and transformer.strategy == "constant":
        return None
    if inherits(transformer, "SelectorMixin") and not inherits(transformer, "VarianceThreshold"):
        return None if getattr(transformer, "k", None) == "all" else "supervised"
    tags = getattr(transformer, "__sklearn_tags__", None)
    return "supervised" if tags and tags().target_tags.required else "preparation"


def note_statistic(state: State, op: Op, inputs: list[Tagged]) -> int:
    """Record a hand-written mean, range or the like as a preparation step, and return its bit."""
    tag, fits = inputs[0][1], state.trace.fits
    if op.name not in _STATISTICS or tag.scores or tag.flags & PREDICTED or len(fits) > _MOST_FITS:
        return 0
    fits.append(Fit(op.site, f"{op.name}()", "preparation", state.now(), tag.rows))
    return 1 << (len(fits) - 1)
