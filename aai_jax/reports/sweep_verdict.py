"""A sweep's result in a sentence."""

import math

from aai_jax.sweeps.ranking import Criterion, Ranking


def verdict(ranking: Ranking, criterion: Criterion, title: str, can_choose: bool) -> str:
    """`title` names the score. Only with `can_choose`, on validation, is there a winner."""
    if not ranking.means:
        return "No variant wins, as there is no data on which all of them have a score."
    (first, ours), *others = ranking.means.items()
    over = f", averaged over {len(ranking.data)} speakers" if len(ranking.data) > 1 else ""
    if not others:
        return f"{first} has a {title} of {ours:.3f}{over}, and no variant to be compared with."
    second, theirs = others[0]
    figures = f"{title} {ours:.3f}, against {theirs:.3f} for {second}{over}"
    lead, verb = ranking.lead, "wins" if can_choose else "leads"
    if not lead or math.isnan(lead.scores[criterion.score].low):
        seeds = "one seed, or seeds that change nothing,"
        return f"{first} leads ({figures}), but {seeds} cannot tell if the difference is clear."
    units = f"{lead.units} {lead.unit}s"
    if ranking.is_clear:
        return f"{first} {verb} ({figures}), and the difference is clear over {units}."
    return f"{first} leads ({figures}), but the difference is not clear over {units}."
