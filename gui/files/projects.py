"""Saving and opening of projects, and the protection of unsaved work."""

import contextlib
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QTimer, Signal

from geodbscan.errors import GeodbscanError
from geodbscan.project.state import PROJECT_SUFFIX, ProjectState
from geodbscan.runtime import Progress

from ..panels.messages import MessageBar
from ..state.document import Document
from ..state.preferences import Preferences
from ..state.tasks import TaskRunner
from ..widgets.dialogs import ask_question
from .file_chooser import FileChooser
from .project_opening import confirm_outside_sources, locate_missing_files, trust_outside_sources
from .recovery import RecoveryFile

if TYPE_CHECKING:
    from geodbscan.project.files import Project

_AUTOSAVE_DELAY_MILLISECONDS = 400
# The controls of the first screen. Trying them on a file is a look at it, and no work to lose.
_EXPLORATORY_OPTIONS = "eps", "min_samples", "scale"


class ProjectController(QObject):
    """The project file of a window, and a recovery copy while it has unsaved work."""

    status_changed = Signal()  # `path` or `has_unsaved_work` may have changed.

    def __init__(
        self,
        file_chooser: FileChooser,
        document: Document,
        preferences: Preferences,
        message_bar: MessageBar,
    ) -> None:
        super().__init__(file_chooser.window)
        self._file_chooser = file_chooser
        self._document = document
        self._preferences = preferences
        self._message_bar = message_bar
        self.path: Path | None = None
        self._stored_state: ProjectState | None = None  # As last saved or exported.
        self._is_restored = False  # From a recovery copy, and not yet saved.
        self._has_unseen_notices = False
        self._recovery_file = RecoveryFile.create(preferences.recovery_directory)
        self._hash_runner = TaskRunner(self)
        self.autosave_timer = QTimer(self, singleShot=True, interval=_AUTOSAVE_DELAY_MILLISECONDS)
        self.autosave_timer.timeout.connect(self._autosave)
        document.project_closing.connect(self.discard_work)
        document.settings_changed.connect(self._show_opening_notices)
        document.error_occurred.connect(self._show_opening_notices)
        for signal in (
            document.settings_changed,
            document.display_changed,
            document.overlays_changed,
            document.report_options_changed,
        ):
            signal.connect(self._on_state_changed)

    @property
    def has_unsaved_work(self) -> bool:
        stored_state = self._stored_state or self._document.history.first_state
        if self._is_restored or stored_state is None:
            return self._is_restored
        state = self._document.state
        if self.path:
            return state != stored_state
        ignored_values = dict.fromkeys(_EXPLORATORY_OPTIONS)
        return replace(state, settings=stored_state.settings) != stored_state or (
            vars(state.settings) | ignored_values != vars(stored_state.settings) | ignored_values
        )

    def mark_exported(self, state: ProjectState) -> None:
        """Count `state` as stored, unless there is a project file that lacks it."""
        if self.path is None:
            self._stored_state = state
            self._is_restored = False
            self._on_state_changed()

    def discard_work(self) -> None:
        """Forget the project file, and delete the recovery copy."""
        self.path = None
        self._stored_state = None
        self._is_restored = False
        self.autosave_timer.stop()
        self._hash_runner.cancel()
        self._recovery_file.remove_file()

    def confirm_close(self, proceed: Callable[[], None]) -> None:
        """Call `proceed` once there is no unsaved work, or the user gives it up."""
        if not self.has_unsaved_work:
            proceed()
            return
        assert self._document.layer
        name = self.path.name if self.path else self._document.layer.name
        ask_question(
            self._file_chooser.window,
            f"Save your work on {name}?",
            "A project keeps the settings, filters, layers, style, names and edits.",
            {"Save project": partial(self.save_project, proceed), "Discard": proceed},
        )

    def save_project(self, on_saved: Callable[[], object] | None = None) -> None:
        """Save to the project's file, and prompt for one if it has none."""
        if self.path:
            self._save_to_path(on_saved, self.path)
        else:
            self.prompt_to_save_project(on_saved)

    def prompt_to_save_project(self, on_saved: Callable[[], object] | None = None) -> None:
        assert self._document.layer
        path = self.path or self._document.layer.paths[0]
        self._file_chooser.prompt_for_output_path(
            "Save the project",
            path.name.partition(".")[0],
            {PROJECT_SUFFIX: "geodbscan project"},
            partial(self._save_to_path, on_saved),
        )

    def open_project(self, path: Path) -> None:
        """Open the project at `path`, after any question that it or the open one needs."""
        # It asks first, since saving may change the very file that is to be opened.
        self.confirm_close(partial(self._open_project_file, path))

    def _open_project_file(self, path: Path) -> None:
        if project := self._read_project(path):
            open_located = partial(self._open_located_project, project, path.absolute(), None)
            locate_files = partial(locate_missing_files, self._file_chooser, project, open_located)
            confirm_outside_sources(
                self._file_chooser, self._preferences, project, path, locate_files
            )

    def offer_recovery(self) -> None:
        """Offer the unsaved work of a window that did not close, if there is any."""
        for orphan in RecoveryFile.claim_orphans(self._preferences.recovery_directory):
            from geodbscan.project.files import read_project

            try:
                project = read_project(orphan.path)
            except GeodbscanError:  # Such as one of a newer version, which can still restore it.
                orphan.release_lock()
            else:
                self._ask_to_restore(orphan, project)
                return

    def _ask_to_restore(self, orphan: RecoveryFile, project: Project) -> None:
        open_located = partial(self._open_located_project, project, project.origin, orphan)
        locate_files = partial(locate_missing_files, self._file_chooser, project, open_located)
        saved_time = datetime.fromtimestamp(orphan.path.stat().st_mtime).astimezone()
        ask_question(
            self._file_chooser.window,
            f"Restore your work on {(project.origin or project.state.inputs[0]).name}?",
            f"geodbscan stopped before it was saved. The copy is from {saved_time:%Y-%m-%d %H:%M}.",
            {
                "Restore": partial(self.confirm_close, locate_files),
                "Discard": orphan.remove_file,
            },
            cancel_text="Later",
        ).rejected.connect(orphan.release_lock)

    def _read_project(self, path: Path) -> Project | None:
        from geodbscan.project.files import read_project

        try:
            return read_project(path)
        except GeodbscanError as error:
            self._document.show_error(error)
            return None

    def _open_located_project(
        self, stored: Project, path: Path | None, orphan: RecoveryFile | None, located: Project
    ) -> None:
        def on_opened() -> None:
            self.path = path
            self._stored_state = stored.state
            self._is_restored = orphan is not None
            self._has_unseen_notices = True
            self._recovery_file = orphan or self._recovery_file
            if path:
                self._preferences.add_recent_file(path)
            self._on_state_changed()

        self._document.open_project(located, on_opened)

    def _show_opening_notices(self, error_text: str = "") -> None:
        """Show them with the first result or its error, which would otherwise hide them."""
        if self._has_unseen_notices and (error_text or self._document.is_result_current):
            self._has_unseen_notices = False
            if notices := self._document.notices[:5]:
                self._message_bar.show_warning(" ".join([*notices, error_text]).strip())

    def _build_project(self, state: ProjectState) -> Callable[[Progress], Project]:
        """Build a job that completes `state` with the hashes of its files."""
        from geodbscan.project.files import Project, compute_file_hashes

        assert self._document.layer
        declared_crs = self._document.layer.overridden_crs
        return lambda _: Project(state, compute_file_hashes(state), declared_crs)

    def _save_to_path(self, on_saved: Callable[[], object] | None, path: Path) -> None:
        from geodbscan.project.files import list_outside_sources, read_project, write_project

        state = self._document.state
        build_project = self._build_project(state)

        def write_file(progress: Progress) -> list[str]:
            write_project(build_project(progress), path)
            return list_outside_sources(read_project(path).state, path)

        def on_success(outside_sources: list[str]) -> None:
            self.path = path
            self._stored_state = state
            self._is_restored = False
            self._preferences.add_recent_file(path)
            trust_outside_sources(self._preferences, path, outside_sources)
            self._message_bar.show_info(f"Saved {path.name} in {path.parent}.")
            self._on_state_changed()
            if on_saved:
                on_saved()

        self._document.save_runner.submit(write_file, on_success, self._document.show_error)

    def _on_state_changed(self) -> None:
        if not self._document.is_dragging:
            self.autosave_timer.start()
            self.status_changed.emit()

    def _autosave(self) -> None:
        """Hash the files, which also makes the next save quick, and update the recovery copy."""
        if self._document.layer:
            build_project = self._build_project(self._document.state)
            self._hash_runner.submit(build_project, self._update_recovery_file, lambda _: None)

    def _update_recovery_file(self, project: Project) -> None:
        from geodbscan.project.files import write_project

        if not self.has_unsaved_work:
            self._recovery_file.remove_file()
            return
        # A full or read-only disk must not interrupt the work with an error at each step.
        with contextlib.suppress(GeodbscanError, OSError):
            if self._recovery_file.acquire_lock():
                write_project(project._replace(origin=self.path), self._recovery_file.path)
