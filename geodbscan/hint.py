"""Advice on a result that shows nothing or may mislead."""

from typing import Any, NamedTuple

from .formatting import format_as_keyword, format_message, mention_option


class Hint(NamedTuple):
    """A problem with a result, and the change of settings that solves it."""

    problem: str
    remedy: str  # Short enough for a button.
    # For `Settings.with_changes`. None leaves an option out, and "" asks the user for it.
    changes: dict[str, Any]
    alternative: Hint | None = None  # Another remedy for the same problem.

    @property
    def message(self) -> str:
        message = f"{self.problem} {self.remedy}: {self._format_changes()}."
        if other := self.alternative:
            message += f" Or {other.remedy.lower()}: {other._format_changes()}."
        return message

    def _format_changes(self) -> str:
        steps = [
            f"leave out {mention_option(option)}"
            if value is None
            else mention_option(option, value)
            for option, value in self.changes.items()
        ]
        return ", ".join(steps)

    def __str__(self) -> str:
        return format_message(self.message, format_as_keyword)
