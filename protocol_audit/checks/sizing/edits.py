"""Rewrites the lines of a leaking script, in its own names, where the fix is a standard one.

Each method knows one way of writing a leak, and leaves the script alone if it is written in any other.
"""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher

import numpy as np

from protocol_audit.checks.judge.reported import union
from protocol_audit.checks.judge.splits import splits_by_result
from protocol_audit.checks.sizing.repairs import Repair
from protocol_audit.checks.sizing.script import Script

_VALIDATORS = ("cross_val_score", "cross_validate", "cross_val_predict")
# After one of these, the rows may no longer stand as they do in the loaded table.
_REORDERING = {"sample", "shuffle", "permutation", "sort_values", "sort_index", "sort", "concat", "merge"}
_SELECTION = "from sklearn.model_selection import {}"
_Place = tuple[int, int]
Change = tuple[int, tuple[str, ...], tuple[str, ...]]
"""A line's number, the old lines from there on, and the new ones."""


@dataclass(frozen=True)
class _HoldOut:
    """A statement such as `X_train, X_test, y_train, y_test = train_test_split(X, y)`."""

    statement: ast.Assign
    call: ast.Call
    names: list[str]

    @property
    def data(self) -> list[str]:
        return [ast.unparse(argument) for argument in self.call.args]


def edits_for(
    script: Script, repairs: list[Repair], file: str, lines: list[str]
) -> tuple[list[Change], list[Repair]]:
    """The changes to a file's lines that do what these repairs did from outside, and the repairs covered."""
    code = ["" if line.lstrip().startswith(("%", "!")) else line.rstrip("\r\n") for line in lines]
    try:
        source = _Source(script, file, code)
    except SyntaxError:
        return [], []
    in_order = sorted(repairs, key=lambda repair: source.line_of(repair.site))
    covered = [repair for repair in in_order if source.mend(repair)]
    mended = source.rewritten()
    blocks = SequenceMatcher(None, code, mended, autojunk=False).get_opcodes()
    changes = [
        (start + 1, tuple(code[start:end]), tuple(mended[new_start:new_end]))
        for action, start, end, new_start, new_end in blocks
        if action != "equal"
    ]
    return changes, covered if changes else []


class _Source:
    def __init__(self, script: Script, file: str, lines: list[str]) -> None:
        self.script, self.file, self.lines = script, file, lines
        self.tree = ast.parse("\n".join(lines))
        self.calls = [node for node in ast.walk(self.tree) if isinstance(node, ast.Call)]
        self.assignments = [node for node in ast.walk(self.tree) if isinstance(node, ast.Assign)]
        validators, cuts = self._calls_of(*_VALIDATORS), self._calls_of("train_test_split")
        # With several, it is not certain which of them a change belongs to.
        self.validator = validators[0] if len(validators) == 1 and len(validators[0].args) == 3 else None
        self.hold_out = self._hold_out(cuts[0]) if len(cuts) == 1 and not validators else None
        self.steps: list[str] = []
        """Those that move in front of the validator's model."""
        self.model = ast.unparse(self.validator.args[0]) if self.validator else ""
        self.folds = script.entry.claim.scores.bit_count()
        if script.own.parts is not None:
            self.folds = len(set(script.own.parts))
        self.imports: list[str] = []
        self.changes: list[tuple[_Place, _Place, str]] = []

    def line_of(self, site: int) -> int:
        where = self.script.reading.trace.sites[site]
        return where.line if where.file == self.file else 0

    def mend(self, repair: Repair) -> bool:
        """Returns whether a fix was found."""
        before = len(self.changes), self.model
        self._mend(repair)
        return before != (len(self.changes), self.model)

    def _mend(self, repair: Repair) -> None:
        fits = [
            c for c in self._calls_of("fit", "fit_transform", "fit_resample") if self._is_at(c, repair.site)
        ]
        call = fits[0] if len(fits) == 1 and len(fits[0].args) == 2 and not fits[0].keywords else None
        if repair.kind == "forwards":
            self._split_forwards(repair)
        elif repair.kind == "kin" and repair.by_group:
            self._split_by_group()
        elif call is None:
            return
        elif repair.kind == "nest":
            self._nest(call)
        elif _name(call) == "fit":
            self._fit_on_training_rows(call)
        else:
            self._move_behind_split(call)

    def rewritten(self) -> list[str]:
        if self.validator is not None and self.steps:
            self.model = f"make_pipeline({', '.join([*self.steps, self.model])})"
        if self.validator is not None and self.model != ast.unparse(self.validator.args[0]):
            self._replace(self.validator.args[0], self.model)
        imports = [node for node in self.tree.body if isinstance(node, ast.Import | ast.ImportFrom)]
        first_change = min((start[0] for start, _, _ in self.changes), default=0)
        imports = [node for node in imports if node.lineno < first_change]
        if self.imports and not imports:
            return self.lines
        for line in dict.fromkeys(self.imports):
            self._add_after(imports[-1], line)
        # Columns count bytes. From the end, so that earlier places stay valid.
        text = "\n".join([*self.lines, ""]).encode()
        starts = np.cumsum([0, *(len(line.encode()) + 1 for line in self.lines)])
        for start, end, new in sorted(self.changes, key=lambda change: change[0])[::-1]:
            text = (
                text[: starts[start[0] - 1] + start[1]] + new.encode() + text[starts[end[0] - 1] + end[1] :]
            )
        return text.decode().split("\n")[:-1]

    # The fixes

    def _move_behind_split(self, call: ast.Call) -> None:
        """For `X, y = step.fit_resample(X, y)` and `X = step.fit_transform(X, y)`."""
        statement = next((each for each in self.assignments if each.value is call), None)
        later = self.validator or (self.hold_out.call if self.hold_out else None)
        if statement is None or later is None or later.lineno < statement.lineno:
            return
        step, is_sampler = _receiver(call), _name(call) == "fit_resample"
        made = _names(statement.targets[0])
        given = [ast.unparse(each) for each in call.args[: 1 + is_sampler]]
        is_used_on = any(node.id == step and node.lineno > call.end_lineno for node in self._name_nodes())  # type: ignore[operator]
        if len(made) != len(given) or is_used_on or not self._reaches(made[0], statement, later):
            return
        if self.hold_out is None:
            self._add_to_pipeline(step, is_sampler)
        elif len(self.hold_out.names) == 4:
            train, test, labels, _ = self.hold_out.names
            for line in self._on_training_rows(step, is_sampler, train, test, labels):
                self._add_after(self.hold_out.statement, line)
        else:
            return
        if made == given:
            self.changes.append(((statement.lineno, 0), (_end(statement)[0] + 1, 0), ""))
        else:
            self._replace(call, ", ".join(given))

    def _add_to_pipeline(self, step: str, is_sampler: bool) -> None:
        self.steps.append(step)
        if is_sampler:  # which only imbalanced-learn's pipeline takes
            self.imports = [line for line in self.imports if "make_pipeline" not in line]
            self.imports.append("from imblearn.pipeline import make_pipeline")
        elif not any("make_pipeline" in line for line in self.imports):
            self._import("make_pipeline", "from sklearn.pipeline import {}")

    def _on_training_rows(
        self, step: str, is_sampler: bool, train: str, test: str, labels: str
    ) -> Iterator[str]:
        if is_sampler:
            yield f"{train}, {labels} = {step}.fit_resample({train}, {labels})"
            return
        if not step.isidentifier():
            name = next(name for name in ("step", "fitted_step") if name not in self._all_names())
            yield f"{name} = {step}"
            step = name
        yield f"{train}, {test} = {step}.fit_transform({train}, {labels}), {step}.transform({test})"

    def _fit_on_training_rows(self, call: ast.Call) -> None:
        """For a model or a search that is fitted on all rows."""
        given, hold_out = [ast.unparse(each) for each in call.args], self.hold_out
        if hold_out and hold_out.data == given and hold_out.call.lineno < call.lineno:
            self._replace(call.args[0], hold_out.names[0])
            self._replace(call.args[1], hold_out.names[2])
        elif self.validator is not None and (search := self._name_of_fitted(call)):
            winners = [each.value for each in self.assignments if _names(each.targets[0]) == [self.model]]
            if f"{search}.best_estimator_" in [self.model, *map(ast.unparse, winners[-1:])]:
                self.model = search

    def _nest(self, call: ast.Call) -> None:
        """For a search whose `best_score_` is the result."""
        search, data = self._name_of_fitted(call), ", ".join(map(ast.unparse, call.args))
        for node in ast.walk(self.tree):
            if isinstance(node, ast.Attribute) and ast.unparse(node) == f"{search}.best_score_":
                self._replace(node, f"cross_val_score({search}, {data}, cv={search}.cv).mean()")
                self._import("cross_val_score")

    def _split_by_group(self) -> None:
        groups = self._loaded_column(self.script.plan.groups or "")
        if groups is not None and self.hold_out is not None:
            options = [
                ast.unparse(k) for k in self.hold_out.call.keywords if k.arg not in ("stratify", "shuffle")
            ]
            drawn = f"train_test_split({', '.join([f'{groups}.unique()', *options])})[1]"
            sides = ", ".join(f"{each}[{side}held_out]" for each in self.hold_out.data for side in ("~", ""))
            self._add_before(self.hold_out.statement, f"held_out = {groups}.isin({drawn})")
            self._replace(self.hold_out.call, sides)
        elif groups is not None and self.folds > 1:
            self._use_splitter("GroupKFold", f"groups={groups}")

    def _split_forwards(self, repair: Repair) -> None:
        assert repair.values is not None
        times = repair.values.at(self.script.columns[0].rows)
        if (np.diff(times) < 0).any() or self._calls_of(*_REORDERING):
            return
        if self.hold_out is not None:
            self._set_keywords(self.hold_out.call, ["shuffle=False"], ("shuffle", "stratify", "random_state"))
        elif not self._calls_of("cross_val_predict") and self.folds > 1:
            self._use_splitter("TimeSeriesSplit")

    def _use_splitter(self, name: str, *options: str) -> None:
        loops = [node.iter for node in ast.walk(self.tree) if isinstance(node, ast.For | ast.comprehension)]
        splits = [c for c in self._calls_of("split") if c.args and any(c in ast.walk(loop) for loop in loops)]
        if self.validator is not None:
            self._set_keywords(self.validator, [f"cv={name}({self.folds})", *options], ("cv", "groups"))
        elif len(splits) == 1 and not self._calls_of(*_VALIDATORS):
            arguments = ", ".join([*map(ast.unparse, splits[0].args[:2]), *options])
            self._replace(splits[0], f"{name}({self.folds}).split({arguments})")
        else:
            return
        self._import(name)

    # Reading the script

    def _calls_of(self, *names: str) -> list[ast.Call]:
        return [call for call in self.calls if _name(call) in names]

    def _is_at(self, node: ast.expr | ast.stmt, site: int) -> bool:
        return node.lineno <= self.line_of(site) <= _end(node)[0]

    def _name_nodes(self) -> list[ast.Name]:
        return [node for node in ast.walk(self.tree) if isinstance(node, ast.Name)]

    def _all_names(self) -> set[str]:
        return {node.id for node in self._name_nodes()}

    def _hold_out(self, call: ast.Call) -> _HoldOut | None:
        for statement in self.assignments:
            names = _names(statement.targets[0])
            if statement.value is call and len(names) == 2 * len(call.args):
                return _HoldOut(statement, call, names)
        return None

    def _reaches(self, name: str, statement: ast.Assign, later: ast.Call) -> bool:
        """Whether the split gets this very value, or what further fitted steps make of it."""
        for other in sorted(self.assignments, key=lambda other: other.lineno):
            if not statement.lineno < other.lineno < later.lineno or other.value is later:
                continue
            value = other.value
            if (
                isinstance(value, ast.Call)
                and _name(value) in ("fit_transform", "fit_resample")
                and value.args
            ):
                name = _names(other.targets[0])[0] if ast.unparse(value.args[0]) == name else name
            elif name in _names(other.targets[0]):
                return False
        return name in map(ast.unparse, later.args)

    def _name_of_fitted(self, call: ast.Call) -> str | None:
        if _receiver(call).isidentifier():
            return _receiver(call)
        return next((_names(each.targets[0])[0] for each in self.assignments if each.value is call), None)

    def _loaded_column(self, column: str) -> str | None:
        """An expression for a column of the loaded table, if its rows are just those that are split."""
        script = self.script
        loaded = [c for c in script.reading.trace.columns if c.name == column]
        split = splits_by_result(script.reading, [script.entry])
        if len(loaded) != 1 or not split or self._calls_of(*_REORDERING):
            return None
        if len(union([split[0][-1].scored.rows, split[0][-1].training.rows])) != len(loaded[0].values):
            return None
        tables = [_names(each.targets[0]) for each in self.assignments if self._is_at(each, loaded[0].site)]
        if len(tables) != 1 or sum(_names(each.targets[0]) == tables[0] for each in self.assignments) > 1:
            return None
        is_taken_out = any(
            repr(column) in ast.unparse(call)
            and (_name(call) in ("pop", "read_csv") or "inplace" in ast.unparse(call))
            for call in self.calls
        )
        return None if is_taken_out else f'{tables[0][0]}["{column}"]'

    # Writing

    def _import(self, name: str, line: str = _SELECTION) -> None:
        imported = [
            a.name for node in ast.walk(self.tree) if isinstance(node, ast.ImportFrom) for a in node.names
        ]
        if name not in imported:
            self.imports.append(line.format(name))

    def _replace(self, node: ast.expr, text: str) -> None:
        self.changes.append(((node.lineno, node.col_offset), _end(node), text))

    def _set_keywords(self, call: ast.Call, new: list[str], dropped: tuple[str, ...]) -> None:
        source = "\n".join(self.lines)
        kept = [ast.get_source_segment(source, k) or "" for k in call.keywords if k.arg not in dropped]
        self.changes.append((_end(call.args[-1]), _end(call), f", {', '.join(kept + new)})"))

    def _add_before(self, statement: ast.stmt, line: str) -> None:
        place = (statement.lineno, 0)
        self.changes.append((place, place, f"{self._indent(statement)}{line}\n"))

    def _add_after(self, statement: ast.stmt, line: str) -> None:
        place = (_end(statement)[0], len(self.lines[_end(statement)[0] - 1].encode()))
        self.changes.append((place, place, f"\n{self._indent(statement)}{line}"))

    def _indent(self, statement: ast.stmt) -> str:
        return self.lines[statement.lineno - 1][: statement.col_offset]


def _name(call: ast.Call) -> str:
    return (
        ast.unparse(call.func).rpartition(".")[2] if isinstance(call.func, ast.Name | ast.Attribute) else ""
    )


def _receiver(call: ast.Call) -> str:
    return ast.unparse(call.func).rpartition(".")[0]


def _names(target: ast.expr) -> list[str]:
    return [ast.unparse(each) for each in (target.elts if isinstance(target, ast.Tuple) else [target])]


def _end(node: ast.expr | ast.stmt) -> _Place:
    return node.end_lineno or node.lineno, node.end_col_offset or 0
