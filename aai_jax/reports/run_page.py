"""What the pages of a run on speech have in common."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from aai_jax.data.corpus import Corpus
from aai_jax.inversion import verdicts
from aai_jax.inversion.scoring import SETS
from aai_jax.presets.settings import flat_settings
from aai_jax.reports.pages import write_page
from aai_jax.reports.style import publish
from aai_jax.training.runs import RunFolder


class RunPage(NamedTuple):
    """The `report.html` in `folder`, of one speaker or of them all."""

    folder: Path
    run: RunFolder
    corpus: Corpus
    data_name: str
    scores: Mapping[str, Any]
    score_names: Mapping[str, str]

    @property
    def is_one_of_several(self) -> bool:
        """The losses are then on the page of them all."""
        return self.run.subfolder != Path()

    def write(
        self, template: str, plots: Mapping[str, Figure], with_pdfs: bool, **context: Any
    ) -> None:
        run, pdfs = self.run, self.folder / "figures"
        settings = flat_settings(run.config)
        write_page(
            self.folder / "report.html",
            template,
            model_name=run.config.model.name,
            subject={
                "Data": self.data_name,
                "Speaker": "" if (name := run.facts.get("speaker")) == self.data_name else name,
                "Run": run.path.resolve().name,
            },
            verdict=verdicts.verdict(self.scores),
            baseline_name=verdicts.baseline_name(self.scores),
            is_one_of_several=self.is_one_of_several,
            skipped=self.corpus.skipped,
            scores=self.scores,
            score_names=self.score_names,
            score_rows=SETS,
            figures={
                name: publish(figure, pdfs / f"{name}.pdf" if with_pdfs else None)
                for name, figure in plots.items()
            },
            splits=self.corpus.describe(),
            settings={key: value for key, value in settings.items() if value is not None},
            **context,
        )
