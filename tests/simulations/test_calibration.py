import json
from dataclasses import replace

import pytest

from protocol_audit.errors import AuditError
from protocol_audit.simulations.calibration import Calibration, calibrate


@pytest.fixture(scope="module")
def calibration():
    return calibrate(trials=40, jobs=1)


def test_the_report_holds_every_size(calibration, tmp_path):
    data = json.loads((calibration.save(tmp_path) / "report.json").read_text())
    sizes = {(rates["n_learners"], rates["n_datasets"]) for rates in data["rates"]}
    assert sizes == {(learners, datasets) for learners in (1, 3, 6) for datasets in (8, 13, 30)}
    assert "\n".join(data["verdict"]) == calibration.summary
    assert (tmp_path / "figures" / "false-alarms.svg").exists()


@pytest.mark.parametrize(
    ("rate", "words"), [(0.0, "No rate exceeds 5%"), (0.5, "In 1 setting the rate exceeds 5%")]
)
def test_a_rate_that_is_off_leads_the_report(calibration, rate, words):
    first, *rest = (replace(rates, false_alarm=0.0) for rates in calibration.measured.rates)
    measured = replace(calibration.measured, rates=(replace(first, false_alarm=rate), *rest))
    assert words in Calibration(measured).summary


def test_no_trials():
    with pytest.raises(AuditError, match="at least 1"):
        calibrate(trials=0)
