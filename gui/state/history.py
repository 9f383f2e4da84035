"""Undo and redo."""

from dataclasses import replace
from typing import NamedTuple

from geodbscan.project.state import ProjectState

from .overlays import Overlay


class HistoryStep(NamedTuple):
    state: ProjectState
    overlays: tuple[Overlay, ...]  # With their rows, so that undo need not read them again.


class History:
    """The states of a project, in order, and a position among them."""

    def __init__(self) -> None:
        self._steps: list[HistoryStep] = []
        self._requested_index = -1
        self._displayed_index = -1

    def record_state(self, state: ProjectState, overlays: tuple[Overlay, ...]) -> None:
        """Record what is on screen. After a canceled undo or redo, that is no new step."""
        if self.is_move_pending and self._is_recorded_at(state, self._displayed_index):
            self._requested_index = self._displayed_index
        elif not self._is_recorded_at(state, self._requested_index):
            if not self._continues_resizing(state):
                self._requested_index += 1
            self._steps[self._requested_index :] = [HistoryStep(state, overlays)]
        self._displayed_index = self._requested_index

    def _is_recorded_at(self, state: ProjectState, index: int) -> bool:
        return bool(self._steps) and state == self._steps[index].state

    def _continues_resizing(self, state: ProjectState) -> bool:
        """Check whether `state` and the last step change only the point size, as a drag does."""
        index = self._requested_index
        return index > 0 and all(
            replace(state, display=state.display._replace(point_size=step.state.display.point_size))
            == step.state
            for step in self._steps[index - 1 : index + 1]
        )

    @property
    def first_state(self) -> ProjectState | None:
        """The state of the project's first result."""
        return self._steps[0].state if self._steps else None

    @property
    def is_move_pending(self) -> bool:
        return self._requested_index != self._displayed_index

    @property
    def pending_step(self) -> HistoryStep | None:
        """The step that an undo or a redo is moving to."""
        return self._steps[self._requested_index] if self.is_move_pending else None

    def can_move(self, offset: int) -> bool:
        return 0 <= self._requested_index + offset < len(self._steps)

    def move_position(self, offset: int) -> ProjectState:
        self._requested_index += offset
        return self._steps[self._requested_index].state
