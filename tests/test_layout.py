"""What import-linter cannot see: which libraries each layer uses, and when report/ is imported."""

import ast
from pathlib import Path

import pytest

import discrim

PACKAGE = Path(discrim.__file__).parent


def imports(nodes):
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module


def layers_importing(library, walk=ast.walk):
    return {
        path.relative_to(PACKAGE).parts[0]
        for path in PACKAGE.rglob("*.py")
        for name in imports(walk(ast.parse(path.read_text(encoding="utf-8"))))
        if f"{name}.".startswith(f"{library}.")
    }


@pytest.mark.parametrize(
    ("library", "layer"),
    [("sklearn", "api"), ("numba", "compute"), ("concurrent.futures", "compute")],
)
def test_a_library_stays_in_its_layer(library, layer):
    assert layers_importing(library) == {layer}


def test_results_import_their_display_only_when_shown():
    at_top = layers_importing("discrim.report", lambda module: module.body)
    assert at_top <= {"report", "api", "cli", "plots.py"}


def test_every_public_name_loads():
    assert all(getattr(discrim, name).__doc__ for name in discrim.__all__)
