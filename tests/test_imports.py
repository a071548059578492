"""A library may drop a private name in any release, so importing our modules must need none."""

import ast
from pathlib import Path

import protocol_audit


def run_on_import(node):
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
            yield child
            yield from run_on_import(child)


def private_imports(source):
    names = []
    for node in run_on_import(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and not node.level:
            names += [f"{node.module}.{alias.name}" for alias in node.names]
    return [
        name
        for name in names
        if not name.startswith("protocol_audit.")
        and any(part.startswith("_") and not part.endswith("__") for part in name.split("."))
    ]


def test_private_imports_are_recognised():
    source = "from a._b import c\nif c:\n    from a import _d\nimport a.e\ndef f():\n    import a._g"
    assert private_imports(source) == ["a._b.c", "a._d"]


def test_no_module_imports_a_librarys_private_name():
    files = Path(protocol_audit.__file__).parent.rglob("*.py")
    assert {str(file): names for file in files if (names := private_imports(file.read_bytes()))} == {}
