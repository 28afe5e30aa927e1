"""What a finished inversion run writes: `metrics.json`, `scores.csv` and the report."""

import logging

from aai_jax.formats.files import write_csv, write_json
from aai_jax.inversion import scoring


def write_results(run, out, model, dataset, heard) -> None:
    scores = {
        s: [scoring.score_recording(model, each) for each in heard[s]] for s in ("valid", "test")
    }
    test, still = scoring.summarise(scores["test"])
    valid, _ = scoring.summarise(scores["valid"])
    write_json(out / "metrics.json", {"test": test, "valid": valid, "mean_frame": still})
    logging.getLogger(__name__).info("%s %s", test, valid)
