import json
from dataclasses import replace

import pytest

from protocol_audit import simulate
from protocol_audit.engine.parallel import in_turn
from protocol_audit.simulations.calibration import calibrate, calibration_document


@pytest.fixture(scope="module")
def measured():
    return calibrate(40, 0, in_turn)


def test_the_report_holds_every_size(tmp_path):
    calibration = simulate("calibration", trials=10, jobs=1, progress=False)
    data = json.loads((calibration.save(tmp_path) / "report.json").read_text())
    sizes = {(rates["n_learners"], rates["n_datasets"]) for rates in data["rates"]}
    assert sizes == {(learners, datasets) for learners in (1, 3, 6) for datasets in (8, 13, 30)}
    assert calibration.verdict.startswith(data["verdict"][0])
    assert calibration.claims.empty
    assert (tmp_path / "figures" / "false-alarms.svg").exists()


@pytest.mark.parametrize(
    ("rate", "words"), [(0.0, "No rate exceeds 5%"), (0.5, "In 1 setting the rate exceeds 5%")]
)
def test_a_rate_that_is_off_leads_the_report(measured, rate, words):
    first, *rest = (replace(rates, false_alarm=0.0) for rates in measured.rates)
    off = replace(measured, rates=(replace(first, false_alarm=rate), *rest))
    assert words in calibration_document(off).verdict[0]
