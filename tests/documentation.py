"""Access to the documentation pages and their code blocks."""

import re
from pathlib import Path

REPOSITORY_ROOT = Path(__file__).parents[1]
PAGES = [
    "README.md",
    *sorted(
        path.relative_to(REPOSITORY_ROOT).as_posix() for path in REPOSITORY_ROOT.glob("docs/*.md")
    ),
]


def read_page(page):
    return (REPOSITORY_ROOT / page).read_text("utf-8")


def read_code_blocks(page, language):
    """Read the fenced `language` blocks of `page`, with backslash continuations joined."""
    blocks = re.findall(rf"(?ms)^```{language}\n(.*?)^```", read_page(page))
    return [block.replace("\\\n", "") for block in blocks]
