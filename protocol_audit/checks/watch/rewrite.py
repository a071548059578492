"""Compiles the script so that its operations go through `Hooks`. Lines and meaning stay as they are."""

import ast
from collections.abc import Sequence
from types import CodeType
from typing import Any

from protocol_audit.checks.records import Site

HOOKS = "_protocol_audit_hooks"
OPERATORS: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "truediv",
    ast.FloorDiv: "floordiv",
    ast.Mod: "mod",
    ast.Pow: "pow",
    ast.MatMult: "matmul",
    ast.LShift: "lshift",
    ast.RShift: "rshift",
    ast.BitAnd: "and",
    ast.BitOr: "or",
    ast.BitXor: "xor",
    ast.USub: "neg",
    ast.Invert: "invert",
    ast.Eq: "eq",
    ast.NotEq: "ne",
    ast.Lt: "lt",
    ast.LtE: "le",
    ast.Gt: "gt",
    ast.GtE: "ge",
}
# These look at the frame that calls them.
_FRAME_BOUND = {"super", "locals", "globals", "vars", "dir", "eval", "exec", "breakpoint"}
# These decorators compile a function's own bytecode or source.
_COMPILERS = {"jit", "njit", "vectorize", "guvectorize", "script", "function", "compile"}
_LEFT_ALONE = {"annotation", "returns", "pattern", "type_params", "bases", "decorator_list"}


def instrument(tree: ast.Module, file: str, sites: list[Site]) -> CodeType:
    """The module's code, with its sites appended to `sites`."""
    tree = ast.fix_missing_locations(_Rewriter(file, sites).visit(tree))
    code: CodeType = compile(tree, file, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    return code


def calls_in(tree: ast.Module) -> list[str]:
    """The name of each call, as its site will have it."""
    return [_name(node) for node in ast.walk(tree) if isinstance(node, ast.Call)]


def _name(node: ast.expr) -> str:
    if isinstance(node, ast.Call):
        return _name(node.func)
    return node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", "")


class _Rewriter(ast.NodeTransformer):
    def __init__(self, file: str, sites: list[Site]) -> None:
        self.file, self.sites = file, sites

    def site(self, line: int | None, name: str) -> ast.Constant:
        self.sites.append(Site(self.file, line or 1, name))
        return ast.Constant(len(self.sites) - 1)

    def hook(self, at: ast.AST, method: str, *args: ast.expr) -> ast.Call:
        function = ast.Attribute(ast.Name(HOOKS, ast.Load()), method, ast.Load())
        call = ast.copy_location(ast.Call(function, list(args), []), at)
        # On one line, since a traceback names the line on which a method's name ends.
        function.lineno = function.end_lineno = call.lineno
        function.col_offset = function.end_col_offset = call.col_offset
        return call

    def generic_visit(self, node: ast.AST) -> Any:
        spared = {name: getattr(node, name) for name in _LEFT_ALONE.intersection(node._fields)}
        for name in spared:
            setattr(node, name, None)
        super().generic_visit(node)
        for name, value in spared.items():
            setattr(node, name, value)
        return node

    def visit_FunctionDef(self, node: ast.FunctionDef) -> Any:
        compiled = any(_name(decorator) in _COMPILERS for decorator in node.decorator_list)
        return node if compiled else self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> Any:
        callee = node.func
        if isinstance(callee, ast.Name) and callee.id in _FRAME_BOUND:
            return self.generic_visit(node)
        line = callee.end_lineno if isinstance(callee, ast.Attribute) else node.lineno
        site = self.site(line, _name(callee))
        if isinstance(callee, ast.Attribute):
            callee.value = self.visit(callee.value)
        else:
            callee = self.visit(callee)
        node.args = [self.visit(argument) for argument in node.args]
        node.keywords = [self.visit(keyword) for keyword in node.keywords]
        node.func = self.hook(node, "call", site, callee)
        return node

    def operator(self, node: ast.expr, op: ast.AST, *operands: ast.expr) -> ast.expr:
        if type(op) not in OPERATORS or all(isinstance(value, ast.Constant) for value in operands):
            return node
        site = self.site(node.lineno, OPERATORS[type(op)])
        if isinstance(op, ast.Eq | ast.NotEq):
            return self.hook(node, "compare", site, *map(self.side, operands))
        return self.hook(node, "operate", site, *operands)

    def side(self, node: ast.expr) -> ast.expr:
        """A side of `==` with its tag. A literal has none, though it may be the same object as a label."""
        if isinstance(node, ast.Constant):
            return ast.Tuple([node, ast.Constant(None)], ast.Load())
        return self.hook(node, "side", node)

    def visit_BinOp(self, node: ast.BinOp) -> Any:
        self.generic_visit(node)
        return self.operator(node, node.op, node.left, node.right)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Any:
        self.generic_visit(node)
        return self.operator(node, node.op, node.operand)

    def visit_Compare(self, node: ast.Compare) -> Any:
        self.generic_visit(node)
        return node if node.ops[1:] else self.operator(node, node.ops[0], node.left, node.comparators[0])

    def visit_IfExp(self, node: ast.IfExp) -> Any:
        self.generic_visit(node)
        if not (isinstance(node.body, ast.Constant) and isinstance(node.orelse, ast.Constant)):
            return node
        return self.hook(node, "either", node.test, node.body, node.orelse)

    def key(self, node: ast.expr) -> ast.expr:
        if isinstance(node, ast.Slice):
            bounds = (bound or ast.Constant(None) for bound in (node.lower, node.upper, node.step))
            return self.hook(node, "slice", *bounds)
        if isinstance(node, ast.Tuple):
            node.elts = [self.key(element) for element in node.elts]
        return node

    def visit_Subscript(self, node: ast.Subscript) -> Any:
        self.generic_visit(node)
        site = self.site(node.lineno, "item")
        if isinstance(node.ctx, ast.Load):
            return self.hook(node, "item", site, node.value, self.key(node.slice))
        if isinstance(node.ctx, ast.Store):
            node.value = self.hook(node, "target", site, node.value)
        return node

    def visit_Attribute(self, node: ast.Attribute) -> Any:
        self.generic_visit(node)
        if not isinstance(node.ctx, ast.Load) or node.attr.startswith("__"):
            return node
        site = self.site(node.end_lineno, node.attr)
        return self.hook(node, "attribute", site, node.value, ast.Constant(node.attr))

    def visit_AugAssign(self, node: ast.AugAssign) -> Any:
        target, value = node.target, self.visit(node.value)
        site = self.site(node.lineno, "i" + OPERATORS[type(node.op)])
        if isinstance(target, ast.Subscript):
            base, key = self.visit(target.value), self.key(self.visit(target.slice))
            held = self.hook(node, "hold", site, base, key)
            return ast.copy_location(ast.Expr(self.hook(node, "augment", site, held, value)), node)
        if isinstance(target, ast.Name):
            old: ast.expr = ast.Name(target.id, ast.Load())
        elif isinstance(target.value, ast.Name):
            old = ast.Attribute(ast.Name(target.value.id, ast.Load()), target.attr, ast.Load())
        else:
            node.value = value
            return node
        return ast.copy_location(ast.Assign([target], self.hook(node, "operate", site, old, value)), node)

    def visit_JoinedStr(self, node: ast.JoinedStr) -> Any:
        pieces: list[ast.expr] = []
        for piece in node.values:
            if isinstance(piece, ast.FormattedValue):
                spec = self.visit(piece.format_spec) if piece.format_spec else ast.Constant("")
                piece = self.hook(
                    node, "field", self.visit(piece.value), ast.Constant(piece.conversion), spec
                )
            pieces.append(piece)
        return self.hook(node, "text", self.site(node.lineno, "format"), *pieces)

    def visit_Assign(self, node: ast.Assign) -> Any:
        is_sum = isinstance(node.value, ast.BinOp) and isinstance(node.value.op, ast.Add)
        self.generic_visit(node)
        if is_sum and isinstance(node.value, ast.Call):
            node.value.keywords.append(ast.keyword("is_assigned", ast.Constant(True)))
        if all(isinstance(target, ast.Tuple | ast.List) for target in node.targets):
            node.value = self.hook(node.value, "unpack", self.site(node.lineno, "item"), node.value)
        return node

    def visit_Yield(self, node: ast.Yield) -> Any:
        self.generic_visit(node)
        node.value = node.value and self.hook(node, "yielded", node.value)
        return node

    def visit_For(self, node: ast.For) -> Any:
        self.generic_visit(node)
        node.iter = self.hook(node.iter, "loop", self.site(node.lineno, "for"), node.iter)
        return node

    def visit_With(self, node: ast.With) -> Any:
        self.generic_visit(node)
        for item in node.items:
            site = self.site(item.context_expr.lineno, "with")
            item.context_expr = self.hook(item.context_expr, "manager", site, item.context_expr)
        return node

    def loops(self, generators: Sequence[ast.comprehension]) -> None:
        for generator in generators:
            if not generator.is_async:
                site = self.site(generator.iter.lineno, "for")
                generator.iter = self.hook(generator.iter, "loop", site, generator.iter)

    def visit_DictComp(self, node: ast.DictComp) -> Any:
        self.generic_visit(node)
        self.loops(node.generators)
        return node

    def visit_ListComp(self, node: ast.ListComp | ast.GeneratorExp) -> Any:
        self.generic_visit(node)
        self.loops(node.generators)
        site = self.site(node.lineno, "comprehension")
        node.elt = self.hook(node.elt, "element", site, node.elt)
        return self.hook(node, "collect", site, self.hook(node, "begin", site), node)

    def visit_GeneratorExp(self, node: ast.GeneratorExp) -> Any:
        return self.visit_ListComp(node)
