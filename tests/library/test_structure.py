"""Rules about the code itself: its layers, and its shape annotations."""

import ast
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pytest
from jaxtyping import TypeCheckError

from aai_jax.data import waveforms
from aai_jax.metrics import numerics

ROOT = Path(__file__).parents[2]
# From the top down. A part may import those in later rows, but not its neighbours in a row.
LAYERS = [
    {"cli"},
    {"jobs"},
    {"reports"},
    {"sweeps", "inversion", "tongue"},
    {"training"},
    {"presets"},
    {"tfds_builders"},
    {"formats"},
    {"phantom"},
    {"features"},
    {"data"},
    {"devices", "progress", "registry", "threads"},
    {"errors", "__version__"},
    {"metrics"},
]
DEPTH = {part: depth for depth, parts in enumerate(LAYERS) for part in parts}


def part_of(name):
    """`aai_jax.data.splits` is in `data`. Another project's module is in none."""
    package, *inside = name.split(".")
    if package == "aai_jax":
        return inside[0] if inside else package
    return package if package == "tfds_builders" else None


def imported_names(path):
    """Every import in a file, those inside functions too."""
    package = path.relative_to(ROOT).parts[:-1]
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            start = package[: len(package) - node.level + 1] if node.level else ()
            for alias in node.names:
                yield ".".join(filter(None, [*start, node.module, alias.name]))


def test_imports_point_down_the_layers():
    paths = {*ROOT.glob("aai_jax/**/*.py"), *ROOT.glob("tfds_builders/**/*.py")}
    upward = []
    for path in sorted(paths - {ROOT / "aai_jax" / "__init__.py"}):
        module = ".".join(path.relative_to(ROOT).with_suffix("").parts)
        own = part_of(module)
        for name in imported_names(path):
            other = part_of(name)  # The package's own module imports everything lazily.
            if other not in (None, "aai_jax", own) and DEPTH.get(other, -1) <= DEPTH[own]:
                upward.append(f"{module} imports {name}")
    assert not upward


def test_a_wrong_shape_is_caught():
    assert len(waveforms.resample(np.zeros(8), 1000, 2000)) == 16
    with pytest.raises(TypeCheckError, match="audio"):
        waveforms.resample(np.zeros((8, 2)), 1000, 2000)


def test_shapes_must_agree_in_metrics_too():
    assert numerics.safe_divide(jnp.ones((2, 3)), jnp.ones((2, 1)), 0).shape == (2, 3)
    with pytest.raises(TypeCheckError, match="bottom"):
        numerics.safe_divide(jnp.ones((2, 1)), jnp.ones((2, 3)), 0)
