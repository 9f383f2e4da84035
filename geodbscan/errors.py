"""Exceptions for user errors, as opposed to bugs. Front ends show them without a traceback."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from .formatting import OptionFormatter, format_as_keyword, format_message


class GeodbscanError(ValueError):
    """An error that the user can correct. The message states the cause and the remedy."""

    # The reading option that does not match the file, if that is the cause.
    option: str | None = None

    def with_option(self, option: str) -> Self:
        """Set `option`, and return this error."""
        self.option = option
        return self

    @property
    def message(self) -> str:
        """The message with its option placeholders, which a front end formats."""
        return str(self.args[0])

    def __str__(self) -> str:
        return format_message(self.message, format_as_keyword)


class SettingError(GeodbscanError):
    """A setting that is malformed, out of range or inapplicable."""


class DataError(GeodbscanError):
    """A problem with the data or with a file."""


@dataclass(frozen=True)
class AmbiguityAnswer:
    """Option values that resolve an `AmbiguousInputError`. The user supplies any that is None."""

    label: str
    options: Mapping[str, object]


class AmbiguousInputError(DataError):
    """Input with several interpretations. The app prompts with `answers`, the likeliest first."""

    def __init__(
        self,
        cause: str,
        remedy: str,
        answers: Sequence[AmbiguityAnswer],
        preview: Sequence[Sequence[str]] = (),
        is_preview_of_answers: bool = False,
    ) -> None:
        super().__init__(cause, remedy, answers, preview, is_preview_of_answers)
        self.cause = cause
        self.remedy = remedy
        self.answers = answers
        self.preview = preview  # A header, then a few rows.
        self.is_preview_of_answers = (
            is_preview_of_answers  # Whether each preview row describes one answer.
        )

    @property
    def message(self) -> str:
        return f"{self.cause} {self.remedy}"


class CancelledError(Exception):
    """The cancellation of an operation through its `Progress`."""


def format_user_error(error: GeodbscanError | MemoryError, formatter: OptionFormatter) -> str:
    """Format `error` for the user, with option names formatted by `formatter`."""
    if isinstance(error, MemoryError):
        return "There is not enough memory: close other programs, or use fewer rows or columns."
    return format_message(error.message, formatter)
