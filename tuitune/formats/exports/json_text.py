"""Encodes a value as one line of JSON that is safe to print to a terminal. NaN and infinities become null."""

import re

import msgspec

# JSON requires only the first 32 control characters to be escaped.
_CONTROLS = re.compile("[\x7f-\x9f]")


def json_text(value: object) -> str:
    text = msgspec.json.format(msgspec.json.encode(value), indent=0).decode()
    return _CONTROLS.sub(lambda control: f"\\u{ord(control[0]):04x}", text)
