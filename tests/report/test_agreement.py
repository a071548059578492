"""Text, picture and JSON never disagree. The picture is read from its geometry, as a reader would."""

import re
from itertools import combinations

import numpy as np
import pytest

from protocol_audit.report.document import Details, Table

FLAGS = ("spurious", "masked", "fragile")
P_VALUE = re.compile(r"\bp (=|<) ([\d.e-]*\d)")


class Picture:
    """One panel of a diagram."""

    def __init__(self, figure, panel):
        self.ax = figure.axes[0]
        self.parts = {artist.get_gid(): artist for artist in self.ax.get_children() if artist.get_gid()}
        self.panel = panel
        names = dict(self.numbered("name"))
        self.stems, self.ranks, self.printed = {}, {}, {}
        for number, stem in self.numbered("stem"):
            name, level = names[number].get_text(), stem.get_ydata()[-1]
            assert names[number].get_position()[1] == level
            self.ranks[name], self.stems[name] = self.on_axis(stem)[:2]
            beside = [t for t in self.ax.texts if t.get_position()[1] == level and not t.get_gid()]
            nearest = min(beside, key=lambda text: abs(text.get_position()[0] - stem.get_xdata()[-1]))
            self.printed[name] = float(nearest.get_text())
        self.names = {number: text.get_text() for number, text in names.items()}

    def numbered(self, part):
        prefix = f"{self.panel}-{part}-"
        return [(int(gid[len(prefix) :]), a) for gid, a in self.parts.items() if gid.startswith(prefix)]

    def on_axis(self, line):
        return (line.get_transform() - self.ax.transData).transform(line.get_xydata())[:, 0]

    def marked(self, line):
        return {name for name, x in self.stems.items() if np.isclose(self.on_axis(line), x).any()}

    def joined(self):
        groups = [self.marked(line) for _, line in self.numbered("members")]
        return {frozenset(pair) for group in groups for pair in combinations(group, 2)}

    def under_one_solid_bar(self):
        pairs = set()
        for _, bar in self.numbered("bar"):
            for start, end, _ in self.on_axis(bar).reshape(-1, 3):
                crossed = [name for name, x in self.stems.items() if start - 1e-9 <= x <= end + 1e-9]
                pairs |= set(map(frozenset, combinations(crossed, 2)))
        return pairs

    def flagged(self):
        return {
            (flag, self.names[number], loser)
            for flag in FLAGS
            for number, line in self.numbered(flag)
            for loser in self.marked(line)
        }


def panels(report):
    comparisons = report.data["comparisons"]
    for comparison in comparisons:
        if comparison["figure"]:
            figure = report.figure(comparison["figure"])
            yield comparison, Picture(figure, "lower")
            if comparison["role"] not in ("reference", "self"):
                yield comparisons[0], Picture(figure, "upper")


def tables(blocks):
    for block in blocks:
        if isinstance(block, Details):
            yield from tables(block.blocks)
        elif isinstance(block, Table):
            yield block


def section(report, title):
    return next((s.blocks for s in report.document.sections if s.title == title), [])


def reads_as(text, value):
    """Whether the value rounds to the text."""
    text = text.replace("−", "-")
    if text.startswith("<"):
        return value < float(text[1:])
    if "e" in text:
        return float(text) == pytest.approx(value, rel=0.05)
    return abs(float(text) - value) <= 0.5 * 10 ** -len(text.partition(".")[2]) + 1e-12


# Drawing is slow, and the other shapes add no kind of bar, flag or ruler.
pictured = pytest.mark.parametrize(
    "report",
    ["published", "masked", "awkward", "one-row", "identical", "control", "contradiction", "twenty", "sixty"],
    indirect=True,
)


@pictured
def test_the_picture_shows_the_ranks_bars_and_flags_of_the_json(report):
    assert bool(list(panels(report))) == bool(report.data["comparisons"])
    for comparison, picture in panels(report):
        best = dict(list(comparison["ranks"].items())[:50])
        assert picture.ranks == pytest.approx(best)
        assert picture.printed == pytest.approx(best, abs=0.00501)
        pairs = [p for p in comparison["pairs"] if p["better"] in best and p["worse"] in best]
        alike = {frozenset((p["better"], p["worse"])) for p in pairs if not p["significant"]}
        if control := comparison["control"]:
            level = {other["label"] for other in control["others"] if not other["significant"]}
            with_control = {pair for pair in picture.joined() if control["label"] in pair}
            assert with_control == {frozenset((control["label"], label)) for label in level}
            assert set().union(*picture.joined()) == {control["label"], *level}
            continue
        assert picture.joined() == alike
        assert picture.under_one_solid_bar() <= alike
        assert picture.flagged() == {
            (f["kind"], f["better"], f["worse"])
            for f in report.data["findings"]
            if f["kind"] in FLAGS and f["comparison"] == comparison["id"]
        }


@pictured
def test_the_ruler_and_the_small_print_are_those_of_the_json(report):
    for comparison, picture in panels(report):
        words = " ".join(text.get_text() for text in picture.ax.texts)
        assert f"α = {report.data['alpha']}, N = {comparison['n_datasets']} data set" in words
        assert ("against the control" if comparison["control"] else comparison["test"].title()) in words
        assert ("Shown: 50 of" in words) == (len(comparison["ranks"]) > 50)
        if not comparison["control"] and (distance := comparison["critical_difference"]):
            assert np.ptp(picture.on_axis(picture.parts["ruler"])) == pytest.approx(distance)
            assert f"CD = {distance:.2f}" in words
        else:
            assert "ruler" not in picture.parts
        for tick in picture.ax.texts:
            if tick.get_text().isdigit():
                at = (tick.get_transform() - picture.ax.transData).transform(tick.get_position())
                assert at[0] == pytest.approx(int(tick.get_text()))


@pytest.mark.parametrize("name", ["two", "self", "masked", "averaged", "published"])
def test_the_paired_plot_shows_the_wins_and_the_mean_difference_that_were_tested(report_of, name):
    report = report_of(name)
    drawn = [c for c in report.data["comparisons"] if c["figure"] and len(c["ranks"]) == 2]
    assert drawn
    for comparison in drawn:
        (inset,) = report.figure(comparison["figure"]).axes[0].child_axes
        (gains,) = (np.asarray(line.get_xdata()) for line in inset.lines if line.get_gid() == "differences")
        (pair,) = comparison["pairs"]
        gains = gains if inset.get_xlabel().startswith(pair["better"]) else -gains
        assert ((gains > 0).sum(), (gains < 0).sum()) == (pair["wins"], pair["losses"])
        assert gains.mean() == pytest.approx(pair["mean_difference"])


@pytest.mark.parametrize("name", ["spurious", "averaged", "published"])
def test_the_forest_plot_and_the_bias_table_are_those_of_the_json(report_of, name):
    report = report_of(name)
    summary = next(tables(section(report, "Bias")))
    for bias, ax, row in zip(report.data["bias"], report.figure("bias").axes, summary.rows, strict=True):
        assert ax.get_title("left") == row[0] == f"{bias['method']} ({bias['protocol']})"
        dots, *means = (line for line in ax.lines if line.get_marker() in ("o", "D"))
        assert sorted(dots.get_xdata()) == sorted(cell["mean"] for cell in bias["datasets"].values())
        assert list(means[0].get_xdata()) == [bias["mean"]]
        assert (means[-1].get_markerfacecolor() != "white") == bias["flatters"] == (row[-1] == "flattered")
        assert reads_as(row[1], (bias["expected"] or bias)["mean"])
        if bias["expected"]:
            assert reads_as(row[summary.header.index("As published")], bias["mean"])
        assert reads_as(row[-2], bias["holm_p"])
        if name != "averaged":
            names = {text.get_position()[1]: text.get_text() for text in ax.figure.axes[0].texts}
            assert all(bias["datasets"][names[y]]["mean"] == x for x, y in dots.get_xydata())


def test_the_tables_of_pairs_are_those_of_the_json(report):
    by_name = {comparison["name"]: comparison for comparison in report.data["comparisons"]}
    for block in section(report, "Tests"):
        for table in (table for table in tables([block]) if "Outcome" in table.header):
            comparison = by_name.get(getattr(block, "summary", None), report.data["comparisons"][0])
            pairs = {(pair["better"], pair["worse"]): pair for pair in comparison["pairs"]}
            assert len(table.rows) == len(pairs) or "Shown: 200 of" in table.caption
            for row in table.rows:
                cells, pair = dict(zip(table.header, row, strict=True)), pairs[row[0], row[1]]
                assert cells["Outcome"].startswith("significant") == pair["significant"]
                assert cells["Outcome"].partition(", ")[2] == (pair["verdict"] or "")
                assert cells["Wins / ties / losses"] == "{wins} / {ties} / {losses}".format(**pair)
                assert reads_as(cells["Wilcoxon p"], pair["wilcoxon_p"])
                if comparison["test"] == "nemenyi":
                    assert reads_as(cells["Nemenyi p"], pair["p"])


def test_the_table_of_scores_is_that_of_the_json(report):
    *_, table = tables(section(report, "Scores"))
    columns = {f"{c['method']} ({c['protocol']})".removesuffix(" ()"): c for c in report.data["columns"]}
    assert len(table.header) - 1 == min(len(columns), 50)
    for dataset, *cells in (row for row in table.rows if row[0] != "Mean rank"):
        for label, cell in zip(table.header[1:], cells, strict=True):
            known = [
                columns[label][key][dataset] for key in ("means", "errors") if dataset in columns[label][key]
            ]
            texts = [] if cell == "–" else cell.split(" ± ")
            assert all(reads_as(text, value) for text, value in zip(texts, known, strict=True))


def test_every_p_value_in_the_prose_is_one_of_the_json(report):
    known = [bias[key] for bias in report.data["bias"] for key in ("p", "holm_p")]
    for comparison in report.data["comparisons"]:
        known += [pair["p"] for pair in comparison["pairs"]]
        known += [comparison["friedman"][key] for key in ("p", "f_p") if comparison["friedman"]]
    for relation, text in P_VALUE.findall(report.text):
        assert any(reads_as(relation.strip("=") + text, p) for p in known)


def test_the_verdict_flags_what_the_json_flags(report):
    kinds = {finding["kind"] for finding in report.data["findings"]}
    lead = report.document.verdict[0]
    assert lead.startswith(("Spurious", "A real difference is masked")) == ("spurious" in kinds)
    assert (report.document.tone == "bad") == ("spurious" in kinds)
    assert ("Mixed protocols" in report.text) == ("mixed-protocols" in kinds)
    assert "unbiased" not in report.text
    assert not re.search(r"\b(nan|None|inf)\b", report.text)


def test_the_json_keeps_its_contract(report):
    data = report.data
    for comparison in data["comparisons"]:
        assert {"id", "name", "protocol", "test", "ranks", "critical_difference", "groups"} <= {*comparison}
        assert comparison["friedman"] is None or {"statistic", "p"} <= {*comparison["friedman"]}
        assert all({"better", "worse", "p", "significant"} <= {*pair} for pair in comparison["pairs"])
        assert all({*group} <= {*comparison["ranks"]} for group in comparison["groups"])
    for bias in data["bias"]:
        assert {"method", "protocol", "mean", "p"} <= {*bias}
        assert all({"mean", "se"} <= {*cell} for cell in bias["datasets"].values())
    assert all(finding["kind"] and finding["message"] for finding in data["findings"])
