"""Rewrites a script in ways that change nothing of what it computes, and so must not change its verdict."""

import ast

# The helpers become part of the script, so the check watches them like the rest of it.
_HELPERS = """
import numpy as _np

def _row_by_row(predict, rows):
    return _np.concatenate([_np.asarray(predict(rows[at : at + 1])) for at in range(_np.shape(rows)[0])])

def _split_by_index(split, *tables, **options):
    sides = split(_np.arange(_np.shape(tables[0])[0]), **options)
    return [_take(table, side) for table in tables for side in sides]

def _take(table, positions):
    if isinstance(table, list):
        return [table[at] for at in positions]
    return table.iloc[positions] if hasattr(table, "iloc") else table[positions]

def _as_array(table):
    return table.to_numpy() if hasattr(table, "to_numpy") else table
"""
_TAKE_DATA = {"fit", "predict", "predict_proba", "score", "transform", "fit_transform", "fit_resample"}
_WORK_IN_PLACE = {"dropna", "drop", "drop_duplicates", "sort_values", "reset_index", "set_index", "rename"}


def _method(node):
    return node.func.attr if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) else None


def _call(helper, *args, keywords=()):
    return ast.Call(ast.Name(helper), list(args), list(keywords))


class Arrays(ast.NodeTransformer):
    """Estimators get arrays in the place of frames."""

    def visit_Call(self, node):
        self.generic_visit(node)
        if _method(node) in _TAKE_DATA:
            node.args = [a if isinstance(a, ast.Starred) else _call("_as_array", a) for a in node.args]
        return node


class RowByRow(ast.NodeTransformer):
    """Models predict one row at a time."""

    def visit_Call(self, node):
        self.generic_visit(node)
        if _method(node) in ("predict", "predict_proba") and len(node.args) == 1 and not node.keywords:
            return _call("_row_by_row", node.func, node.args[0])
        return node


class ByIndex(ast.NodeTransformer):
    """`train_test_split` splits positions, with which the script then takes the rows."""

    def visit_Call(self, node):
        self.generic_visit(node)
        if isinstance(node.func, ast.Name) and node.func.id == "train_test_split":
            return _call("_split_by_index", node.func, *node.args, keywords=node.keywords)
        return node


class InPlace(ast.NodeTransformer):
    """`a = b.dropna()` becomes `a = b.copy()` and `a.dropna(inplace=True)`."""

    def visit_Assign(self, node):
        call, target = node.value, node.targets[0]
        if _method(call) not in _WORK_IN_PLACE or not isinstance(target, ast.Name):
            return node
        node.value = ast.Call(ast.Attribute(call.func.value, "copy"), [], [])
        call.func.value = ast.Name(target.id)
        call.keywords.append(ast.keyword("inplace", ast.Constant(True)))
        return [node, ast.Expr(call)]


class InFunction(ast.NodeTransformer):
    """The whole script moves into a function."""

    def visit_Module(self, node):
        module = ast.parse("def _script(): pass\n_script()")
        module.body[0].body = node.body
        return module


SPELLINGS = {
    "arrays": Arrays,
    "row-by-row": RowByRow,
    "by-index": ByIndex,
    "in-place": InPlace,
    "in-function": InFunction,
}


def respelled(source, spelling):
    """The script in this spelling, or None if it has nothing that could be spelled so."""
    plain = ast.unparse(ast.parse(source))
    rewritten = ast.unparse(ast.fix_missing_locations(SPELLINGS[spelling]().visit(ast.parse(source))))
    return None if rewritten == plain else f"{_HELPERS}\n{rewritten}\n"
