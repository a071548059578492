import inspect
from dataclasses import fields
from pathlib import Path

import pytest

from protocol_audit import AuditError, Data, Protocol, Study, audit
from protocol_audit.audits.api import overridden
from protocol_audit.audits.design import design_of
from protocol_audit.audits.settings import ABOUT
from protocol_audit.protocols import resolve_protocols

EXAMPLES = Path(__file__).parents[2] / "examples" / "studies"


def read(tmp_path, text):
    (tmp_path / "study.toml").write_text(text, encoding="utf-8-sig")
    return Study.read(tmp_path / "study.toml")


def test_paths_are_relative_to_the_file_and_names_are_not_paths(tmp_path):
    study = read(
        tmp_path, 'learners = ["krr", "m.py:a", "pkg.mod:b"]\ndata = ["heart", "openml:31", "d/a.csv"]'
    )
    assert study.learners == ["krr", f"{tmp_path / 'm.py'}:a", "pkg.mod:b"]
    assert [data.source for data in study.data] == ["heart", "openml:31", tmp_path / "d/a.csv"]


def test_one_value_stands_for_a_list_and_case_does_not_matter(tmp_path):
    study = read(
        tmp_path, 'protocols = "Tune-Once"\ntest = "Wilcoxon"\ncv = 5\n[data]\npath = "a.csv"\ndrop = "id"'
    )
    assert (study.protocols, study.test, study.cv) == (
        [Protocol("tune-once", select_on="all-rows")],
        "wilcoxon",
        5,
    )
    assert study.data[0].drop == ["id"]


def test_explicit_settings_override_every_table_and_dropped_columns_add_up(tmp_path):
    loans = (EXAMPLES.parent / "data" / "loans.csv").as_posix()
    text = (
        f'target = "defaulted"\ndrop = "term"\n[[data]]\npath = "{loans}"\ndrop = "loan_id"\ncv = 5\nmax_rows'
        " = 70"
    )
    (dataset,) = design_of(overridden(read(tmp_path, text), drop=["branch"], cv=8, max_rows=40)).datasets
    assert (list(dataset.X), len(dataset.splits), len(dataset.y)) == (["income", "purpose"], 8, 40)


def test_the_example_of_raetschs_protocol_is_the_median():
    (described,) = Study.read(EXAMPLES / "raetsch.toml").protocols
    assert described.description == resolve_protocols("median")[-1].description


def test_the_benchmark_example_needs_no_glue():
    study = Study.read(EXAMPLES / "benchmark.toml")
    assert [(data.target, data.groups, data.max_rows) for data in study.data] == [
        ("defaulted", None, 250),
        ("outcome", "patient", None),
    ]
    assert [next(iter(learner)) for learner in study.learners] == ["XGBoost", "Forest", "SVM"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('lerners = ["krr"]', "lerners: there is no such key. Did you mean 'learners'"),
        (
            '[[data]]\npath = "a"\n[[data]]\npath = "b"\ntraget = "y"',
            r"data\[2\].traget: .* Did you mean 'target'",
        ),
        ('[[data]]\npath = "a"\nseed = 1', r"data\[1\].seed: .* Move it above"),
        ('[[data]]\ntarget = "y"', r"data\[1\].path: this key is missing"),
        ('splits = "ten"', "splits: it is 'ten'"),
        ("splits = 0", "splits: it is 0"),
        ("data = []", "data: it is"),
        ("format = 2", "format: it is 2"),
        ("[learners]\nSVM = 3", "learners.SVM: it is 3"),
        ('protocols = ["median", "medain"]', r"protocols\[2\]: Unknown protocol"),
        ('[[protocols]]\nname = "p"\nselect_on = "everything"', r"protocols\[1\]: .*select_on cannot be"),
        ("seed = ", "not a valid study file"),
    ],
)
def test_errors_name_the_key(tmp_path, text, message):
    with pytest.raises(AuditError, match=message):
        read(tmp_path, text)


def test_every_setting_is_an_argument_with_its_help():
    for public in (audit, Study):
        assert ABOUT.keys() <= inspect.signature(public).parameters.keys()
        assert ABOUT.keys() <= set(inspect.getdoc(public).splitlines())
    of_data = {name for name, about in ABOUT.items() if about.of_data}
    assert of_data == {each.name for each in fields(Data)} - {"source", "name"}
    with pytest.raises(TypeError, match="Did you mean 'target'"):
        audit(traget="y")
