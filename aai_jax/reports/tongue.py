"""A tongue run's page: the scores, the paper's figures, and a map to explore with the pointer."""

from pathlib import Path
from typing import Any

import numpy as np

from aai_jax.data.tongue.geometry import CONVENTIONS
from aai_jax.data.tongue.shapes import ShapeCorpus, Shapes
from aai_jax.reports import tongue_figures
from aai_jax.reports.pages import write_page
from aai_jax.reports.style import publish
from aai_jax.tongue.model import TongueModel
from aai_jax.tongue.results import Results
from aai_jax.tongue.scoring import round_trip

TITLES = {
    "pca": "PCA",
    "autoencoder": "One-layer autoencoder",
    "dropout_dae": "Dropout dAE",
    "deformation_dae": "Deformation dAE",
    "tsdr_ae": "TSDR-AE (the paper's)",
    "surface": "Surface (ours)",
}
_LATTICE = 49  # Decoded shapes along each side of the map; the page interpolates between them.
_MOST_DOTS = 1500


def write_report(folder: Path, results: Results) -> None:
    """Writes `report.html` and `figures/`."""
    delivered, titles = results.name, {results.name: results.name} | TITLES
    model, shapes = results.model, results.corpus.shapes
    shown = shapes.where(np.random.default_rng(0).permutation(len(shapes)) < _MOST_DOTS)
    rivals = results.rivals or {"pca": [model.pca()], delivered: [model]}
    maps = {name: rivals[name][0] for name in ("pca", "tsdr_ae") if name in rivals}
    test, widest = shapes.part("test"), model.statistics.widest
    errors = {titles[name]: [round_trip(m, test)[1] for m in rivals[name]] for name in rivals}
    figures = {
        "figure5_models": tongue_figures.error_ranges(errors, widest),
        "figure6_maps": tongue_figures.vowel_maps(
            {titles[name]: each for name, each in (maps | {delivered: model}).items()}, shown
        ),
    }
    if results.step_one:
        figures["figure4_structures"] = tongue_figures.error_ranges(results.step_one, widest)
    write_page(
        folder / "report.html",
        "tongue.html",
        metrics=results.scores,
        delivered=delivered,
        titles=titles,
        seeds=max(map(len, rivals.values())),
        conventions=[
            CONVENTIONS[name] for name in sorted({*results.scores["conventions"].values()})
        ],
        figures={
            name: publish(f, folder / "figures" / f"{name}.pdf") for name, f in figures.items()
        },
        explorer=_explorer(model.meeting(shapes), results.corpus, shown),
    )


def _explorer(model: TongueModel, corpus: ShapeCorpus, shown: Shapes) -> dict[str, Any]:
    """What `tongue_map.js` draws."""
    codes = model.encode(shown.mm, shown.speakers)
    side = 1.2 * max(np.ptp(codes, axis=0).max(), model.statistics.spread)
    corner = (codes.min(axis=0) + codes.max(axis=0) - side) / 2
    steps = np.linspace(0, side, _LATTICE)
    lattice = corner + np.stack(np.meshgrid(steps, steps, indexing="ij"), axis=-1)
    colours, vowels = tongue_figures.vowel_colours(shown.vowels), shown.vowels
    return {
        "corner": corner.tolist(),
        "side": float(side),
        "deviations": model.deviations(lattice).round(2).tolist(),
        "dots": [
            [*code, colours[v]] for code, v in zip(codes.round(2).tolist(), vowels, strict=True)
        ],
        "vowels": [
            [*np.median(codes[vowels == vowel], axis=0).tolist(), vowel]
            for vowel in colours
            if vowel
        ],
        "speakers": [
            {"name": name, "mean": model.statistics.anatomy(name).tolist(), **laid.to_json()}
            for name, laid in corpus.geometry.items()
        ],
    }
