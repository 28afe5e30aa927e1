"""Tables 1 and 2 of Csapó (2020), and the test of whether data is what they were measured on."""

from aai_jax.data.corpus import Corpus
from aai_jax.data.splits import paper_split

NETWORKS = {"fcdnn": "FC-DNN", "cnn": "CNN", "lstm": "LSTM"}
SPEAKERS = ("f1", "f2", "m1", "m2")
AVERAGE = "average"

# A row for each speaker and then their average; a column for each network.
_TABLES = {
    "valid.nmse": (
        (0.0024, 0.0026, 0.0021),
        (0.0041, 0.0042, 0.0038),
        (0.0028, 0.0030, 0.0026),
        (0.0031, 0.0034, 0.0028),
        (0.0031, 0.0033, 0.0029),
    ),
    "test.nmse": (
        (0.0028, 0.0032, 0.0023),
        (0.0060, 0.0065, 0.0046),
        (0.0035, 0.0039, 0.0035),
        (0.0050, 0.0058, 0.0038),
        (0.0043, 0.0049, 0.0036),
    ),
    "test.ssim": (
        (0.77, 0.75, 0.80),
        (0.70, 0.68, 0.73),
        (0.80, 0.77, 0.81),
        (0.75, 0.73, 0.77),
        (0.76, 0.73, 0.78),
    ),
    # The paper says CW-SSIM. That it is pyssim's Ricker variant is our inference.
    "test.cw_ssim_ricker": (
        (0.94, 0.94, 0.95),
        (0.92, 0.92, 0.94),
        (0.92, 0.91, 0.92),
        (0.92, 0.92, 0.94),
        (0.93, 0.92, 0.94),
    ),
}
_FEWEST_RECORDINGS = {"train": 80, "valid": 4, "test": 2}  # Of 86, 4 and 2.


def value(score: str, speaker: str, network: str) -> float | None:
    rows = (*SPEAKERS, AVERAGE)
    if score not in _TABLES or speaker not in rows or network not in NETWORKS:
        return None
    return _TABLES[score][rows.index(speaker)][list(NETWORKS).index(network)]


def is_the_papers_data(corpus: Corpus) -> bool:
    """Whether this is one real speaker of USC-TIMIT, all but whole, and divided as in the paper."""
    return not corpus.simulated and all(
        len(corpus.splits[split]) >= fewest
        and all(
            paper_split(each.name) == split and each.frames.shape[1:] == (68, 68)
            for each in corpus.splits[split]
        )
        for split, fewest in _FEWEST_RECORDINGS.items()
    )
