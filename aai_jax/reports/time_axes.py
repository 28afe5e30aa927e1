"""Times and frame numbers in figures, which are always those of the source recording."""

import numpy as np
from jaxtyping import Float
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from aai_jax.inversion.example import R2_SECONDS


def source_times(count: int, frame_rate: float, first_frame: int) -> Float[np.ndarray, " time"]:
    return (first_frame + np.arange(count)) / frame_rate


def moment(frame: int, frame_rate: float, between: str = ", ") -> str:
    return f"{frame / frame_rate:.2f} s{between}frame {frame}"


def label_time(top: Axes, bottom: Axes, frame_rate: float) -> None:
    """Seconds under the bottom panel, and frame numbers over the top one."""
    bottom.set_xlabel("time in the recording (s)")
    bottom.ticklabel_format(axis="x", useOffset=False)
    frames = top.secondary_xaxis("top", (lambda it: it * frame_rate, lambda it: it / frame_rate))
    frames.set_xlabel("frame")
    frames.xaxis.set_major_locator(MaxNLocator(steps=[1, 2, 5, 10], integer=True))
    frames.xaxis.set_major_formatter("{x:.0f}")


def label_r2(axes: Axes) -> None:
    """It has no lower bound, so a bad moment would flatten the rest."""
    axes.set(ylabel=f"r², over {R2_SECONDS} s", ylim=(np.clip(axes.get_ylim()[0], -1, -0.1), 1))
