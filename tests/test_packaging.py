"""The two packages declare what they import, and agree with each other."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def project(folder):
    return tomllib.loads((ROOT / folder / "pyproject.toml").read_text())["project"]


def name_of(requirement):
    return re.match(r"[\w.-]+", requirement)[0].lower().replace("_", "-")


def imported_by(folder):
    for path in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield node.module.partition(".")[0]


@pytest.mark.parametrize(("code", "package"), [("core", "."), ("app", "."), ("clients", "clients")])
def test_every_import_is_declared(code, package):
    declared = project(package)
    extras = declared.get("optional-dependencies", {})
    optional = [line for extra in extras.keys() - {"dev", "peers"} for line in extras[extra]]
    names = {*map(name_of, declared["dependencies"] + optional)}
    owners = packages_distributions()
    for module in {*imported_by(code)} - sys.stdlib_module_names:
        if not module.startswith("minortrack"):
            assert names & {*map(name_of, owners.get(module, [module]))}, module


def test_the_client_package_is_a_part_of_the_main_one():
    client, main = project("clients"), project(".")
    assert set(client["dependencies"]) < set(main["dependencies"])
    assert all(client[key] == main[key] for key in ("version", "requires-python"))
    assert not any(line.startswith("minortrack") for line in main["dependencies"])
