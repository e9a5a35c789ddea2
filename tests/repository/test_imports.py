"""Imports point one way, and pyproject.toml declares what they need."""

import ast
import graphlib
import re
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SOURCES = {
    ".".join(path.relative_to(ROOT / "src").with_suffix("").parts).removesuffix(".__init__"): path
    for path in ROOT.glob("src/**/*.py")
}

LAYERS = [
    "_compiled errors learnt progress colours parameters recipes storage",
    "image",
    "sample_data",
    "features",
    "dataset exposure",
    "threshold",
    "pretrained",
    "learners",
    "selection",
    "model",
    "training",
    "segmenter",
    "io",
    "project",
    "objects",
    "measurement",
    "structure",
    "segmentation",
    "report",
    "batch",
    "cli __main__",
    "napari_pixelsieve",
]
"""From the bottom up. A module imports only from its own layer and from those before it."""

OFFERED_MODULES = {"pixelsieve.pretrained.weights", "pixelsieve.report.figures"}
"""These are offered whole. All other modules in the core's folders are private to the core."""

NEEDS_TORCH = "pixelsieve.pretrained.networks"
GUI = {"napari", "napari_pixelsieve", "magicgui", "qtpy", "superqt", "PyQt6", "PySide6", "vispy"}


def imported_by(module):
    for node in ast.walk(ast.parse(SOURCES[module].read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in SOURCES else node.module for name in names)


IMPORTS = {(module, imported) for module in SOURCES for imported in imported_by(module)}
INNER = {(module, imported) for module, imported in IMPORTS if imported in SOURCES}


def layer(module):
    """The package's root offers the whole API, so only the commands and the plugin may use it."""
    part = "cli" if module == "pixelsieve" else module.removeprefix("pixelsieve.").split(".")[0]
    numbers = [number for number, parts in enumerate(LAYERS) if part in parts.split()]
    assert numbers, f"Add {part} to LAYERS."
    return numbers[0]


def test_imports_point_down():
    assert {pair for pair in INNER if layer(pair[0]) < layer(pair[1])} == set()


def test_no_module_imports_itself_through_others():
    graph = {module: {b for a, b in INNER if a == module} for module in SOURCES}
    assert set(graphlib.TopologicalSorter(graph).static_order()) == set(SOURCES)


def test_the_plugin_uses_only_the_names_that_each_folder_of_the_core_offers():
    used = {b for a, b in INNER if a.startswith("napari_pixelsieve") and b.startswith("pixelsieve")}
    assert {module for module in used if module.count(".") > 1} == OFFERED_MODULES


def test_the_core_loads_no_qt_or_napari():
    core = {module for module in SOURCES if module.split(".")[0] == "pixelsieve"}
    assert {(a, b) for a, b in IMPORTS if a in core and b.split(".")[0] in GUI} == set()
    script = f"import sys, {', '.join(sorted(core - {NEEDS_TORCH}))}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert (GUI | {"torch"}).intersection(loaded) == set()


def test_the_dependencies_are_what_is_imported():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    plain = names(project["dependencies"])
    optional = names(one for extra in project["optional-dependencies"].values() for one in extra)
    packages = {b.split(".")[0] for _, b in IMPORTS} - sys.stdlib_module_names - set(SOURCES)
    owners = packages_distributions()
    imported = names(owners.get(package, [package])[0] for package in packages)
    assert plain == imported - optional


def test_the_core_imports_without_any_extra():
    core = sorted(module for module in SOURCES if module.split(".")[0] == "pixelsieve")
    core.remove(NEEDS_TORCH)
    absent = {"distributed", "bioio", "liffile", "nd2", "rsciio", "torch", "huggingface_hub"}
    # Not as None in sys.modules, where scipy would take torch for loaded.
    script = f"""
import sys

class Absent:
    def find_spec(self, name, path, target=None):
        if name in {absent}:
            raise ModuleNotFoundError(name, name=name)

sys.meta_path.insert(0, Absent())
import {", ".join(core)}
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def names(requirements):
    return {re.split(r"[\[>]", one)[0].lower().replace("_", "-") for one in requirements}
