"""A tongue run's page: the scores, the paper's figures, and a map to explore with the pointer."""

from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float
from matplotlib.transforms import Bbox
from scipy.spatial import KDTree

from aai_jax.data.tongue.geometry import CONVENTIONS
from aai_jax.data.tongue.shapes import ShapeCorpus
from aai_jax.reports import tongue_figures
from aai_jax.reports.pages import write_page
from aai_jax.reports.point_labels import is_wide, spread_out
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
_LABEL_SIZE = 4.5  # The font size of `.vowel` in the template.


def write_report(folder: Path, results: Results) -> None:
    """Writes `report.html` and `figures/`."""
    delivered, titles = results.name, {results.name: results.name} | TITLES
    model, shapes = results.model, results.corpus.shapes
    rivals = results.rivals or {"pca": [model.pca()], delivered: [model]}
    maps = {name: rivals[name][0] for name in ("pca", "tsdr_ae") if name in rivals}
    test, widest = shapes.part("test"), model.statistics.widest
    errors = {titles[name]: [round_trip(m, test)[1] for m in rivals[name]] for name in rivals}
    figures = {
        "figure5_models": tongue_figures.error_ranges(errors, widest),
        "figure6_maps": tongue_figures.vowel_maps(
            {titles[name]: each for name, each in (maps | {delivered: model}).items()}, shapes
        ),
    }
    if results.step_one:
        figures["figure4_structures"] = tongue_figures.error_ranges(results.step_one, widest)
    write_page(
        folder / "report.html",
        "tongue.html",
        subject={"Data": results.data_name, "Run": results.run_name},
        verdict=results.verdict,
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
        explorer=_explorer(model.meeting(shapes), results.corpus),
    )


def _explorer(model: TongueModel, corpus: ShapeCorpus) -> dict[str, Any]:
    """What `tongue_map.js` draws. Places are in hundredths of the map's side, from its top left."""
    shapes, colours = corpus.shapes, tongue_figures.vowel_colours(corpus.shapes.vowels)
    codes, spread = model.encode(shapes.mm, shapes.speakers), model.statistics.spread
    side = 1.2 * max(float(np.ptp(codes, axis=0).max()), spread)
    corner = (codes.min(axis=0) + codes.max(axis=0) - side) / 2
    steps = np.linspace(0, side, _LATTICE)
    lattice = corner + np.stack(np.meshgrid(steps, steps, indexing="ij"), axis=-1)
    shown = tongue_figures.thinned(shapes)

    def on_map(points: np.ndarray) -> np.ndarray:
        return ((points - corner) / side * (100, -100) + (0, 100)).round(2)

    def of_speaker(name: str) -> dict[str, Any]:
        own = shown.where(shown.speakers == name)
        dots = on_map(model.encode(own.mm, name))
        labels = model.labels(shapes.where(shapes.speakers == name))
        places = on_map(np.reshape(list(labels.values()), (-1, 2)))
        return corpus.geometry[name].to_json() | {
            "name": name,
            "mean": model.statistics.anatomy(name).tolist(),
            "dots": [
                [*dot, colours[it]] for dot, it in zip(dots.tolist(), own.vowels, strict=True)
            ],
            "reach": _reach(dots, 100 * spread / side),
            "vowels": _written(list(labels), places, colours),
        }

    return {
        "corner": corner.tolist(),
        "side": side,
        "deviations": model.deviations(lattice).round(2).tolist(),
        "speakers": [of_speaker(name) for name in np.unique(shapes.speakers).tolist()],
    }


def _reach(dots: Float[np.ndarray, "dots 2"], spread: float) -> float:
    """How far from a dot the map counts as having data: farther if the dots are sparse."""
    gaps = KDTree(dots).query(dots, k=[2])[0].clip(max=spread)
    return float(np.clip(np.quantile(gaps, 0.9), spread / 4, spread / 2))


def _written(
    vowels: list[str], places: Float[np.ndarray, "vowels 2"], colours: dict[str, str]
) -> list[dict[str, Any]]:
    """Each vowel's place, and where its label is written, if there is room for it."""
    ems = [(sum(1 if is_wide(it) else 0.9 for it in vowel), 1.0) for vowel in vowels]
    centres = spread_out(places, _LABEL_SIZE * np.reshape(ems, (-1, 2)), Bbox([[0, 5], [100, 95]]))
    return [
        {"name": vowel, "colour": colours[vowel], "place": place.tolist(), "label": centre}
        for vowel, place, centre in zip(vowels, places, centres, strict=True)
    ]
