"""Addresses of cameras and ports, without their secrets."""

import re

_USER = re.compile(r"(?<=://)[^\s'\"]*@")
_NAMED = re.compile(
    r"(?i)(pass(?:word|wd)?|pwd?|pas|token|secret|key|auth|sig(?:nature)?)=[^&\s'\"]+"
)


def redacted(text: str) -> str:
    """Any text, with the credentials in its URLs replaced by stars."""
    if "://" not in text:
        return text
    return _NAMED.sub(r"\1=***", _USER.sub("***@", text))
