"""The printed maps: a section's map with its insets and legend, and a card's close-up."""

from collections.abc import Mapping, Sequence
from functools import partial
from html import escape
from typing import NamedTuple

import numpy as np
import shapely
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPen

from geodbscan.report.model import ReportModel, ReportSection

from ..map.colors import LegendEntry
from ..map.decorations import paint_north_arrow, paint_scale_bar
from ..map.viewport import ScreenRect, Viewport
from ..state.projections import PolarProjection
from ..theme import LIGHT_THEME, derive_font
from .annotations import (
    ClusterMark,
    PlacedLabel,
    build_marks,
    create_label_font,
    paint_labels,
    paint_marks,
    place_labels,
)
from .maps import ReportMaps
from .pages import PaintCallback, TextBlock

LEGEND_HEIGHT = 34

_PIXEL_RATIO = 2
_DISTRICT_PIXEL_RATIO = 1.4  # Their many large pictures take most of a report's time.
_GAP = 6
_SCALE_BAR_WIDTH = 150
_MAX_INSET_COUNT = 3
_INSET_LINK_SHARE = 0.05  # Of the map's longer side. Clusters this close form one group.
_MAX_INSET_SHARE = 0.14  # Of that side: the extent of a group that gains from an inset.
_MIN_INSET_COVERAGE = 0.5  # The share of the listed clusters that insets must hold.

type _Part = tuple[float, float, PaintCallback]


class Figure(NamedTuple):
    height: float
    parts: list[_Part]
    views: list[tuple[Viewport, list[ClusterMark], list[PlacedLabel]]]  # The map, then its insets.


class FigureBuilder:
    def __init__(self, maps: ReportMaps, model: ReportModel) -> None:
        self._maps = maps
        self._model = model
        self._is_filled = model.geography.context_cells is not None  # No points show the zones.

    def build_section_map(self, section: ReportSection, width: int, max_height: int) -> Figure:
        """Build the map of `section`, with insets beside or under it where its clusters crowd."""
        maps = self._maps
        labels = section.ranking.labels
        titles = dict(zip(labels, section.ranking.numbers_and_names, strict=True))
        bounds = west, south, east, north = maps.compute_section_bounds(section)
        data_height = width * (north - south) / (east - west or 1e-300)
        height = max_height - LEGEND_HEIGHT
        pixel_ratio = _PIXEL_RATIO if section is self._model.overview else _DISTRICT_PIXEL_RATIO
        view = maps.fit_view(bounds, Viewport(0, 0, 1, width, height, pixel_ratio), 0.05)
        groups = self._find_inset_groups(view, labels)
        inset_rects = []
        if groups and data_height > 0.8 * height:  # Tall data leaves room at its side.
            inset_width = round(0.45 * width)
            step = (height + _GAP) // len(groups)
            inset_rects = [
                (width - inset_width, index * step, inset_width, step - _GAP)
                for index in range(len(groups))
            ]
            view = view._replace(width=width - inset_width - _GAP)
        elif groups:
            inset_height = round(0.48 * height)
            step = (width + _GAP) // len(groups)
            inset_rects = [
                (index * step, height - inset_height, step - _GAP, inset_height)
                for index in range(len(groups))
            ]
            view = view._replace(height=height - inset_height - _GAP)
        else:
            height = round(min(height, max(data_height + 80, 0.55 * height)))
            view = view._replace(height=height)
        view = maps.fit_view(bounds, view, 0.05)

        figure = Figure(height + LEGEND_HEIGHT, [], [])
        frames = {}
        for letter, group, (left, top, inset_width, inset_height) in zip(
            "ABC", groups, inset_rects, strict=False
        ):
            inset_view = Viewport(0, 0, 1, inset_width, inset_height, pixel_ratio)
            inset_view = maps.fit_view(maps.compute_cluster_bounds(group), inset_view, 0.15)
            frames[letter] = view.to_screen_rect(inset_view.bounds).adjusted(-6, -6, 6, 6)
            group_titles = {label: titles.pop(label) for label in group}
            reserved_rects = [(0.0, 0.0, 20.0, 18.0), _get_scale_bar_rect(inset_view)]
            paint_map, _ = self._build_map(inset_view, labels, group_titles, reserved_rects, figure)
            figure.parts.append(
                (left, top, partial(self._paint_inset, paint_map, inset_view, letter))
            )
        letter_rects = {letter: _place_letter(frame, view) for letter, frame in frames.items()}
        reserved_rects = [
            (rect.left(), rect.top(), rect.right(), rect.bottom()) for rect in letter_rects.values()
        ]
        paint_map, legend = self._build_map(view, labels, titles, reserved_rects, figure)
        figure.views.insert(0, figure.views.pop())
        legend_text = TextBlock(self._format_legend(legend, labels), width - _SCALE_BAR_WIDTH)
        figure.parts.extend(
            [
                (0, 0, paint_map),
                (0, 0, partial(_paint_inset_frames, frames, letter_rects, view)),
                (0, height + 4, legend_text.paint),
                (0, height + 3, partial(self._paint_scale_bar, view, width)),
            ]
        )
        return figure._replace(height=height + max(legend_text.height + 4, 22))

    def build_close_up(self, label: int, width: int, height: int) -> PaintCallback:
        maps = self._maps
        view = Viewport(0, 0, 1, width, height, _PIXEL_RATIO)
        view = maps.fit_view(maps.compute_cluster_bounds([label]), view, 0.17)
        marks = build_marks(maps, view, [label], self._model.chance_labels)
        ranking = self._model.overview.ranking
        number, _ = ranking.numbers_and_names[ranking.labels.index(label)]
        reserved_rects = [_get_scale_bar_rect(view)]
        labels = place_labels(marks, {label: (number, "")}, view, reserved_rects)
        image = maps.render_backdrop(view, ranking.labels, reserved_rects).image
        paint_map = partial(self._paint_map, image, view, marks, labels)
        return partial(self._paint_inset, paint_map, view, "")

    def _find_inset_groups(self, view: Viewport, labels: Sequence[int]) -> list[list[int]]:
        """Find the groups of clusters that are far apart, and each too small to tell apart."""
        if len(labels) < 3:
            return []
        side = max(view.width, view.height)
        centers = shapely.points(
            *view.to_screen(self._maps.x[list(labels)], self._maps.y[list(labels)])
        )
        areas = shapely.get_parts(
            shapely.union_all(shapely.buffer(centers, _INSET_LINK_SHARE * side / 2))
        )
        groups = []
        for area in areas[shapely.intersects(areas, shapely.box(0, 0, view.width, view.height))]:
            group = np.compress(shapely.intersects(area, centers), labels).tolist()
            west, south, east, north = self._maps.compute_cluster_bounds(group)
            if (
                len(group) > 1
                and max(east - west, north - south) < _MAX_INSET_SHARE * side * view.scale
            ):
                groups.append(group)
        groups = sorted(groups, key=len, reverse=True)[:_MAX_INSET_COUNT]
        return groups if sum(map(len, groups)) >= _MIN_INSET_COVERAGE * len(labels) else []

    def _build_map(
        self,
        view: Viewport,
        labels: Sequence[int],
        titles: Mapping[int, tuple[str, str]],
        reserved_rects: list[ScreenRect],
        figure: Figure,
    ) -> tuple[PaintCallback, list[LegendEntry]]:
        marks = build_marks(self._maps, view, labels, self._model.chance_labels)
        placed_labels = place_labels(marks, titles, view, reserved_rects)
        figure.views.append((view, marks, placed_labels))
        occupied_rects = [
            *reserved_rects,
            *(label.rect for label in placed_labels),
            *(mark.footprint.bounds for mark in marks if not mark.rings),
        ]
        image, legend = self._maps.render_backdrop(view, labels, occupied_rects)
        return partial(self._paint_map, image, view, marks, placed_labels), legend

    def _paint_map(
        self,
        image: QImage,
        view: Viewport,
        marks: list[ClusterMark],
        labels: list[PlacedLabel],
        painter: QPainter,
    ) -> None:
        painter.save()
        painter.setClipRect(0, 0, view.width, view.height)
        painter.drawImage(0, 0, image)
        if isinstance(self._maps.projection, PolarProjection):  # On the others, north is up.
            paint_north_arrow(painter, view, self._maps.projection, LIGHT_THEME)
        paint_marks(painter, marks, self._is_filled)
        paint_labels(painter, labels)
        painter.restore()
        painter.setPen(QColor(LIGHT_THEME.border))
        painter.setBrush(Qt.BrushStyle.NoBrush)
        painter.drawRect(0, 0, view.width, view.height)

    def _paint_inset(
        self, paint_map: PaintCallback, view: Viewport, letter: str, painter: QPainter
    ) -> None:
        paint_map(painter)
        painter.setFont(derive_font(painter.font(), 0.75))
        paint_scale_bar(painter, view, self._maps.projection, LIGHT_THEME, 60, bottom_margin=3)
        if letter:
            _paint_letter(painter, QRectF(0, 0, 16, 15), letter)

    def _paint_scale_bar(self, view: Viewport, width: int, painter: QPainter) -> None:
        """Paint the main map's scale bar under the figure, where it can cover nothing."""
        painter.setFont(derive_font(painter.font(), 0.8))
        painter.translate(width - view.width + 8, 18 - view.height)
        paint_scale_bar(painter, view, self._maps.projection, LIGHT_THEME, 80, bottom_margin=0.01)

    def _format_legend(self, entries: list[LegendEntry], labels: Sequence[int]) -> str:
        items = []
        if labels:
            items.append(
                f"<b>{'Zones' if self._is_filled else 'Clusters'} are numbered by rank.</b>"
            )
        if self._model.chance_labels.intersection(labels):
            items.append("○&nbsp;Pale, hollow or dashed: could be chance")
        for text, dot_styles, is_line, is_dashed in entries:
            symbol = "╍" if is_dashed else "━" if is_line else "●"
            swatches = "".join(
                f'<span style="color: #{dot.fill_color[-6:]}">{symbol}</span>' for dot in dot_styles
            )
            text = escape(text).replace(" ", "&nbsp;")
            items.append(f"{swatches}&nbsp;{text}" if swatches else f"<b>{text}:</b>")
        items += [escape(credit) for credit in self._maps.credits if credit != "Natural Earth"]
        return f'<p class="faint small">{" &nbsp; &nbsp;".join(items)}</p>'


def _get_scale_bar_rect(view: Viewport) -> ScreenRect:
    return view.width - 125.0, view.height - 22.0, view.width, view.height


def _place_letter(frame: QRectF, view: Viewport) -> QRectF:
    """Place the letter of an inset beside its `frame`, on the side of the map's center."""
    left = frame.left() - 16 if frame.center().x() > view.width / 2 else frame.right()
    return QRectF(left, min(max(frame.top(), 0), view.height - 15), 16, 15)


def _paint_letter(painter: QPainter, rect: QRectF, letter: str) -> None:
    painter.fillRect(rect, QColor(LIGHT_THEME.text))
    painter.setFont(create_label_font())
    painter.setPen(QColor("white"))
    painter.drawText(rect, Qt.AlignmentFlag.AlignCenter, letter)


def _paint_inset_frames(
    frames: Mapping[str, QRectF],
    letter_rects: Mapping[str, QRectF],
    view: Viewport,
    painter: QPainter,
) -> None:
    painter.setClipRect(QRectF(QPointF(), QPointF(view.width, view.height)))
    for letter, frame in frames.items():
        painter.setPen(QPen(QColor(LIGHT_THEME.text), 0.9))
        painter.setBrush(Qt.BrushStyle.NoBrush)
        painter.drawRect(frame)
        _paint_letter(painter, letter_rects[letter], letter)
