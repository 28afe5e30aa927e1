"""A table as cells of text that suit the page, the terminal and LaTeX."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from aai_jax.sweeps.results import Result

_ARROWS = {"higher": r" $\uparrow$", "lower": r" $\downarrow$"}
_LATEX = str.maketrans(
    {symbol: rf"\{symbol}" for symbol in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": "$<$", ">": "$>$", "|": "$|$", "±": r"$\pm$", "²": "$^2$", "–": "--"}
    | {"[": "{[}", "*": "{*}"}  # At the start of a row, these would belong to the line break.
)


class Cell(NamedTuple):
    text: str
    aside: str = ""
    strong: bool = False
    runs: Sequence[Result] = ()  # The page links to these.


class Table(NamedTuple):
    """The first `labels` columns hold words, and the others numbers."""

    title: str
    header: list[str]
    rows: list[list[Cell]]
    labels: int
    better: Sequence[str] = ()  # For each column of numbers, if they are not all one score.

    def as_text(self) -> str:
        lines = [self.header, *([f"{c.text} {c.aside}".strip() for c in row] for row in self.rows)]
        if self.better:
            lines.insert(1, [*[""] * (self.labels - 1), "better:", *self.better])
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        padded = ("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
        return "\n".join([self.title, *padded])

    def as_latex(self) -> str:
        """A `table` that needs no package."""

        def cell(each: Cell) -> str:
            text = rf"\textbf{{{_latex(each.text)}}}" if each.strong else _latex(each.text)
            return f"{text} {_latex(each.aside)}".strip()

        arrows = [*[""] * self.labels, *(_ARROWS.get(way, "") for way in self.better)]
        names = itertools.zip_longest(map(_latex, self.header), arrows, fillvalue="")
        header = " & ".join(name + arrow for name, arrow in names)
        rows = [" & ".join(map(cell, row)) + r" \\" for row in self.rows]
        columns = "l" * self.labels + "r" * (len(self.header) - self.labels)
        lines = [r"\begin{table}", r"\centering\footnotesize", rf"\caption{{{_latex(self.title)}}}"]
        lines += [rf"\begin{{tabular}}{{{columns}}}", r"\hline", header + r" \\", r"\hline", *rows]
        return "\n".join([*lines, r"\hline", r"\end{tabular}", r"\end{table}", ""])


def _latex(text: str) -> str:
    return text.translate(_LATEX)
