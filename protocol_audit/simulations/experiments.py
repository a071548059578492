"""The experiments of `simulate`, one row each. The command's help reads this, so it imports little."""

from typing import NamedTuple


class Experiment(NamedTuple):
    """`module`, in this folder, has a function ``report(name, trials, seed, mapper)`` that runs it.

    `trials` is the full experiment's number.
    """

    summary: str
    module: str
    trials: int


EXPERIMENTS = {
    "selection-on-noise": Experiment("features picked before the split (Hastie)", "demonstrations", 100),
    "varma-simon": Experiment("a search's own best score", "demonstrations", 50),
    "vabalas": Experiment("features picked first, on up to 1,000 rows", "demonstrations", 50),
    "oversampling": Experiment("SMOTE before the split (Vandewiele)", "demonstrations", 5),
    "records-against-subjects": Experiment("one subject on both sides (Saeb)", "demonstrations", 60),
    "trunk": Experiment("evolution over-fits its fitness (Igel)", "trunk", 100),
    "ripley": Experiment("the criterion falls, true error rises (Cawley)", "ripley", 1000),
    "validation-size": Experiment("64 against 256 validation rows (Cawley)", "validation_size", 100),
    "split-sample": Experiment("the median flatters a noisy criterion (Cawley)", "split_sample", 200),
    "calibration": Experiment("how often this tool's verdicts are wrong", "calibration", 10_000),
}
