"""Text, escaped for the places where Qt would interpret it."""

import html


def format_tooltip(*paragraphs: str) -> str:
    """Format `paragraphs` as rich text, since Qt wraps no other tooltip."""
    return "".join(f"<p>{html.escape(paragraph)}</p>" for paragraph in paragraphs)


def escape_menu_text(text: str) -> str:
    return text.replace("&", "&&")
