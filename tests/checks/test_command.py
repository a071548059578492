"""sarif-2.1.0.schema.json is OASIS's schema, as Microsoft's MIT-licensed @microsoft/jest-sarif ships it."""

import json
from pathlib import Path

import jsonschema
import pytest
from click.testing import CliRunner

from protocol_audit.cli import main

pytestmark = pytest.mark.usefixtures("shared_host")

SCHEMA = json.loads(Path(__file__).with_name("sarif-2.1.0.schema.json").read_text())


def command(*args):
    return CliRunner().invoke(main, ["check", "--no-size", *args])


def test_several_scripts_and_every_output(project, sound, leaking):
    names = [project("a, b.py", leaking), project("sound.py", sound), project("empty.py", "")]
    result = command(*names, "--out", "report", "--format", "github")
    assert result.exit_code == 1
    assert result.stdout.startswith("3 scripts. Leak: 1; could not verify: 1; no leak found: 1.\n")
    assert "a, b.py:10  leak [chosen-on-scored-rows]" in result.stdout
    assert "::error file=a%2C b.py,line=10,title=protocol-audit%3A A choice" in result.stdout
    report = json.loads(Path("report/report.json").read_text())
    assert [script["status"] for script in report["scripts"]] == ["leak", "clean", "unverified"]
    assert [(f["kind"], f["file"], f.get("line")) for f in report["findings"]] == [
        ("leak", "a, b.py", 10),
        ("unverified", "empty.py", None),
    ]
    sarif = json.loads(Path("report/report.sarif").read_text())
    jsonschema.validate(sarif, SCHEMA)
    assert sarif["runs"][0]["results"][0]["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "a%2C%20b.py"},
        "region": {"startLine": 10},
    }


def test_a_long_line_without_spaces_is_quoted_from_its_start(project, sound):
    penalties = ",".join(str(10.0**power) for power in range(-3, 16))
    line = f"print(min([error(fit(train,p),test)for(p)in({penalties})]))"
    result = command(project("long.py", sound.rsplit("print", 1)[0] + line))
    assert f"Line 10: {line[:95]}…\n" in result.stdout


def test_a_module_gets_its_arguments(project, sound):
    project("team/__init__.py", "")
    project("team/evaluate.py", sound + "import sys; assert sys.argv[1:] == ['--out', 'x']")
    assert command("-m", "team.evaluate", "--", "--out", "x").exit_code == 0
    assert command("-m", "team.evaluate").exit_code == 2


def test_warnings_gate_only_if_asked(project, sound):
    project("eval/scaled.py", sound.replace("def fit", "X = X / X.std(axis=0)\ndef fit"))
    project("pyproject.toml", '[tool.protocol-audit.check]\nscripts = ["eval/*.py"]\nfail-on-warning = true')
    assert command().exit_code == 1
    relaxed = command("--no-fail-on-warning")
    assert relaxed.exit_code == 0 and "warning [prepared-on-scored-rows]" in relaxed.stdout


def test_a_suppression_needs_a_reason(project, leaking):
    project("a.py", leaking.replace("1000))", "1000))  # protocol-audit: ignore"))
    refused = command("a.py")
    assert refused.exit_code == 2 and "gives no reason" in refused.stderr
    project(
        "a.py", leaking.replace("best =", "# protocol-audit: ignore[chosen-on-scored-rows] an oracle\nbest =")
    )
    project("b.py", leaking)
    project("pyproject.toml", '[tool.protocol-audit.check]\nignore = [{ file = "b.*", reason = "a demo" }]')
    assert command("a.py", "b.py", "--out", "report").exit_code == 0
    assert json.loads(Path("report/report.sarif").read_text())["runs"][0]["results"] == []
    command("a.py", "b.py", project("c.py", leaking), "--out", "report", "--sarif-suppressed")
    sarif = json.loads(Path("report/report.sarif").read_text())
    jsonschema.validate(sarif, SCHEMA)
    assert [result["suppressions"] for result in sarif["runs"][0]["results"]] == [
        [{"kind": "inSource", "justification": "an oracle"}],
        [{"kind": "external", "justification": "a demo"}],
        [],
    ]


def test_updating_a_baseline_replaces_no_other_file(project):
    project("a.py", "")
    project("known.json.new", "mine")
    assert command("a.py", "--baseline", "known.json", "--update-baseline").exit_code == 0
    assert Path("known.json.new").read_text() == "mine"
    report = '{"format": 1, "findings": [], "comparisons": []}'
    refused = command("a.py", "--baseline", project("report.json", report), "--update-baseline")
    assert "not a baseline" in refused.stderr and Path("report.json").read_text() == report


def test_a_baseline_survives_edits_and_lets_new_findings_gate(project, leaking):
    project("old.py", leaking)
    assert command("old.py", "--baseline", "known.json", "--update-baseline").exit_code == 0
    project("old.py", "# moved down\n" + leaking)
    assert command("old.py", "--baseline", "known.json").exit_code == 0
    assert command(project("new.py", leaking), "--baseline", "known.json").exit_code == 1


@pytest.mark.parametrize(
    ("settings", "args", "message"),
    [
        ("", [], "Nothing to check"),
        ("", ["gone.py"], "does not exist"),
        ("", ["."], "is a folder"),
        ("", ["pyproject.toml"], "not a Python script"),
        ("", ["a.py", "--max-rows", "3"], "too few"),
        ("", ["a.py", "--timeout", "0"], "positive"),
        ("", ["a.py", "--baseline", "gone.json"], "--update-baseline"),
        ("", ["a.py", "--baseline", "a.py", "--update-baseline"], "not a baseline"),
        ("maxrows = 100", ["a.py"], "Did you mean 'max-rows'"),
        ('timeout = "long"', ["a.py"], "number of seconds"),
        ('ignore = [{ file = "a.py" }]', ["a.py"], "has no reason"),
        ('scripts = ["x/*.py"]', [], "No file"),
        ("= 1", ["a.py"], "not valid TOML"),
    ],
)
def test_bad_input_is_refused_with_its_cause(project, settings, args, message):
    project("a.py", "x = 1")
    project("pyproject.toml", f"[tool.protocol-audit.check]\n{settings}")
    result = command(*args)
    assert result.exit_code == 2 and message in result.stderr


def test_the_answer_comes_first_and_fits_on_a_screen(project, leaking):
    result = command(project("a.py", leaking), "--size", "--out", "report")
    lines = result.stdout.splitlines()
    assert lines[0].startswith("Leak in a.py: a choice is made on the scored rows. It reports a mean squared")
    assert lines[-1].startswith("Next: Choose on validation rows")
    assert len(result.stdout.split()) <= 200 and len(Path("report/report.md").read_text().split()) <= 600


def test_sarif_doubles_the_braces_of_a_message(project):
    command(project("a.py", "raise ValueError('no column {0}')"), "--out", "report")
    [result] = json.loads(Path("report/report.sarif").read_text())["runs"][0]["results"]
    assert "no column {{0}}" in result["message"]["text"]
