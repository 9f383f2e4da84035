"""Formatting of counts, percentages, name lists and option names in messages."""

import re
import shlex
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

OptionFormatter = Callable[[str, str], str]  # Takes an option's name, and its value or "".

# Unicode noncharacters, which are reserved for internal use and do not occur in text.
_PLACEHOLDER_DELIMITER = "\ufdd0"
_TRUE_SENTINEL = "\ufdd1"  # The value of an enabled switch.


def format_count(count: int, noun: str) -> str:
    """Format `count` with the singular or plural of `noun`.

    >>> format_count(1, "row"), format_count(1200, "row")
    ('1 row', '1,200 rows')
    """
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


class Noun(NamedTuple):
    """What the rows of a layer are called."""

    singular: str
    plural: str

    def format_count(self, count: int) -> str:
        return f"{count:,} {self.singular if count == 1 else self.plural}"

    def replace_points(self, text: str) -> str:
        """Replace the words "point" and "points" in a `text` of ours, which holds no user's text.

        >>> Noun("crash", "crashes").replace_points("Points near a point")
        'Crashes near a crash'
        """
        words = {"point": self.singular, "points": self.plural, "Points": self.title}
        return re.sub(r"\b(points?|Points)\b", lambda match: words[match[0]], text)

    def __str__(self) -> str:
        return f"{self.singular},{self.plural}"

    @property
    def title(self) -> str:
        """The plural at the start of a heading."""
        return self.plural[:1].upper() + self.plural[1:]


POINT_NOUN = Noun("point", "points")
CASE_NOUN = Noun("case", "cases")


def format_percentage(part: float, total: float) -> str:
    """Format `part / total` as a percentage that is 0% or 100% only if exactly so.

    >>> [format_percentage(*pair) for pair in ((1, 2), (1, 1000), (999, 1000), (7, 7))]
    ['50%', 'under 1%', 'over 99%', '100%']
    """
    text = f"{part / total:.0%}"
    if text in ("0%", "100%") and 0 < part < total:
        return "under 1%" if text == "0%" else "over 99%"
    return text


def format_column_title(name: str) -> str:
    """Format the name of an input column for reading.

    >>> [format_column_title(name) for name in ("loc_cat", "bird-id", "ClsRte", "NB_VICTIME")]
    ['Loc cat', 'Bird id', 'Cls rte', 'Nb victime']
    """
    words = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])|[\s_:.-]+", " ", name).strip()
    return (words if len(words) <= 3 and words.isupper() else words.capitalize()) or name


def format_name_list(names: Iterable[str], max_count: int = 30) -> str:
    """Join the first `max_count` of `names` with commas, and state how many are omitted."""
    names = list(names)
    suffix = f" and {len(names) - max_count:,} more" if len(names) > max_count else ""
    return ", ".join(names[:max_count]) + suffix or "(none)"


def format_category_counts(counts: Mapping[str, int]) -> str:
    """Format the nonzero `counts` by category, such as "3 new, 1 gone"."""
    parts = (f"{count:,} {category}" for category, count in counts.items() if count)
    return ", ".join(parts) or "none"


def mention_option(option_name: str, value: object = "") -> str:
    """Build a message placeholder for an option and its `value`, which `format_message` expands.

    >>> message = f"Add {mention_option('date_order', 'dmy')}."
    >>> format_message(message, format_as_flag), format_message(message, format_as_keyword)
    ('Add --date-order dmy.', "Add `date_order='dmy'`.")
    >>> message = mention_option("swap_xy", True)
    >>> [format_message(message, formatter) for formatter in (format_as_flag, format_as_keyword)]
    ['--swap-xy', '`swap_xy=True`']
    """
    encoded_value = _TRUE_SENTINEL if value is True else value
    return f"{_PLACEHOLDER_DELIMITER}{option_name}={encoded_value}{_PLACEHOLDER_DELIMITER}"


def format_message(message: str, formatter: OptionFormatter) -> str:
    """Expand the option placeholders in `message` with a front end's `formatter`."""
    parts = message.split(_PLACEHOLDER_DELIMITER)
    for index in range(1, len(parts), 2):
        option_name, _, value = parts[index].partition("=")
        parts[index] = formatter(option_name, value)
    return "".join(parts)


def has_explicit_value(value: str) -> bool:
    """Check that a placeholder's `value` is neither empty nor that of an enabled switch."""
    return value not in ("", _TRUE_SENTINEL)


def format_as_flag(option_name: str, value: str = "") -> str:
    """Format an option as a command-line flag, followed by `value` if there is one."""
    flag = "--" + option_name.replace("_", "-")
    return f"{flag} {shlex.quote(value)}" if has_explicit_value(value) else flag


def format_as_keyword(option_name: str, value: str) -> str:
    """Format an option as a Python keyword argument in backticks."""
    if not value:
        return f"`{option_name}`"
    if value == _TRUE_SENTINEL:
        return f"`{option_name}=True`"
    is_number = value.replace(".", "", 1).isdecimal()
    return f"`{option_name}={value if is_number else repr(value)}`"
