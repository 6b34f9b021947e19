"""Words of a suggested command, as the user's shell needs them."""

import re
import shlex
import sys


def shell_word(text: str) -> str:
    return _for_windows(text) if sys.platform == "win32" else shlex.quote(text)


def _for_windows(text: str) -> str:
    """Double quotes are the only ones that both cmd and PowerShell know."""
    if re.fullmatch(r"[\w+=:./\\-]+", text):
        return text
    # A backslash is special only before a quote.
    escaped = re.sub(r'(\\+)(?="|\Z)', r"\1\1", text).replace('"', '""')
    return f'"{escaped}"'
