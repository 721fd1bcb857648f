"""Other people's text: its line ends, and making it safe to show or to keep."""

import re
from collections.abc import Iterable, Iterator, Mapping

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_FRAME = re.compile(r"(?m)^(?:\[\w+\])? {3,}at .*\n?")
# Controls, line separators, direction overrides and lone surrogates.
_ACTIVE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# Whole words; then their parts, also where JSON has run one on to an escape.
_WORDS = (re.compile(r"""[^\s'"`=:,;()\[\]{}<>|…]{4,}"""), re.compile(r"(?:\\u00[0-9a-f]{2}|\\[nrt])|\w{4,}"))


def is_crlf(text: bytes) -> bool:
    """Whether the text has line ends, and all of them are CRLF."""
    return 0 < text.count(b"\r\n") == text.count(b"\n")


def is_utf8(text: bytes) -> bool:
    return text.decode(errors="replace").encode() == text


def inert(text: str) -> str:
    """The text with everything that a terminal would act on spelled out. Newlines and tabs stay."""
    return _ACTIVE.sub(lambda found: ascii(found[0])[1:-1], text)


def one_line(text: str) -> str:
    return inert(text).replace("\n", "\\n").replace("\t", "\\t")


def tail(output: str, size: int = 1500) -> str:
    """The end of a program's output, without its colours or the frames of a JavaScript stack."""
    end = _FRAME.sub("", _COLOUR.sub("", output[-20 * size :]).replace("\r\n", "\n")).strip()
    return end if len(output) <= 20 * size and len(end) <= size else f"…{end[-size:]}"


def strings(*values: object) -> Iterator[str]:
    """All the text in JSON values, however deep."""
    pending = list(values)
    while pending:
        if isinstance(value := pending.pop(), str):
            yield value
        elif isinstance(value, Mapping | list):
            pending += value.values() if isinstance(value, Mapping) else value


def mask(text: str, secrets: Iterable[str]) -> str:
    """Hide whatever the text quotes from the secrets: any line of theirs, and any word."""
    corpus = "\n".join(set(secrets))
    quoted = {line for line in map(str.strip, corpus.splitlines()) if 3 <= len(line) <= len(text)}
    for line in sorted((line for line in quoted if line in text), key=len, reverse=True):
        text = re.sub(rf"(?<!\w){re.escape(line)}(?!\w)" if len(line) < 8 else re.escape(line), "***", text)

    def hide(word: re.Match[str]) -> str:
        return "***" if word[0] in corpus else word[0]

    for words in _WORDS:
        text = words.sub(hide, text)
    return text
