"""Greedy placement of text labels with a halo."""

from collections.abc import Callable, Iterable

import numpy as np
from PySide6.QtCore import QPointF
from PySide6.QtGui import QColor, QFont, QFontMetricsF

from geodbscan.data.arrays import AnyArray, Float64Array

from .render_context import RenderContext, open_painter
from .vector import apply_opacity

_HALO_OFFSETS = ((-1, -1), (0, -1), (1, -1), (-1, 0), (1, 0), (-1, 1), (0, 1), (1, 1))
_CANDIDATE_DIRECTIONS = ((1, 0), (-1, 0), (0, -1), (0, 1))  # In order of preference.
_MAX_LABEL_LENGTH = 34


def truncate_label(text: str) -> str:
    """Collapse the whitespace of `text` and truncate it with an ellipsis."""
    line = " ".join(text[:200].split())
    return line if len(line) <= _MAX_LABEL_LENGTH else line[: _MAX_LABEL_LENGTH - 1] + "…"


def paint_labels(
    context: RenderContext,
    labels: Iterable[tuple[float, float, str, QFont]],
    color: str,
    halo_color: str,
    *,
    anchor_offset: float,
    padding: float,
    max_count: int,
    count_overlaps: Callable[[Float64Array], AnyArray] | None = None,
) -> int:
    """Paint the first `max_count` of `labels` that fit, and return the number painted.

    A label is (x, y, text, font), with its anchor in logical pixels. The text is `anchor_offset`
    pixels beside the anchor, or centered on it if that is 0, and `padding` pixels from other
    labels. A candidate rectangle is rejected if `count_overlaps` is nonzero for it.
    """
    painted_count = 0
    direction_x, direction_y = np.array(_CANDIDATE_DIRECTIONS if anchor_offset else [(0, 0)]).T
    with open_painter(context.image) as painter:
        for x, y, text, font in labels:
            metrics = QFontMetricsF(font)
            width = metrics.horizontalAdvance(text)
            height = metrics.height()
            left = x + direction_x * (anchor_offset + width / 2) - width / 2
            top = y + direction_y * (anchor_offset + height / 2) - height / 2
            rects = np.array([left, top, left + width, top + height])
            free_mask = context.compute_free_mask(
                rects + padding * np.array([[-1], [-0.6], [1], [0.6]])
            )
            if count_overlaps and free_mask.any():
                free_mask &= count_overlaps(rects) == 0
            if not free_mask.any():
                continue
            rect = rects[:, free_mask.argmax()]
            context.occupied_rects.append(tuple(rect))
            text_origin = QPointF(round(rect[0]), round(rect[1] + metrics.ascent()))
            painter.setFont(font)
            painter.setPen(QColor(apply_opacity(halo_color, 0.7)))
            for halo_offset in _HALO_OFFSETS:
                painter.drawText(text_origin + QPointF(*halo_offset), text)
            painter.setPen(QColor(color))
            painter.drawText(text_origin, text)
            painted_count += 1
            if painted_count == max_count:
                break
    return painted_count
