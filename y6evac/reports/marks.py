"""How pictures show what changed during a flight: blocks, fire and closed exits."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Polygon
from numpy.typing import ArrayLike

from params.guidance import BlockKind
from y6evac.reports.floorplan import GAP

MARKS: dict[BlockKind, dict[str, Any]] = {
    BlockKind.BLOCKED: {"edgecolor": GAP, "hatch": "///", "label": "blocked area"},
    BlockKind.FIRE: {"edgecolor": "#e06000", "hatch": "o", "label": "fire"},
    BlockKind.FIRE_SOON: {"edgecolor": "#e06000", "hatch": "--", "linestyle": "--", "label": "fire soon"},
    BlockKind.RISK: {"edgecolor": "#b09000", "hatch": "..", "label": "area to avoid"},
    BlockKind.CLOSED_EXIT: {"color": GAP, "markersize": 16, "markeredgewidth": 3, "label": "closed exit"},
}


def draw_mark(axes: Axes, kind: BlockKind, outline_m: ArrayLike) -> None:
    corners_m = np.asarray(outline_m)
    if kind is BlockKind.CLOSED_EXIT:
        axes.plot(*corners_m[0], "x", zorder=6, **MARKS[kind])
    else:
        axes.add_patch(Polygon(corners_m, fill=False, zorder=2, **MARKS[kind]))
