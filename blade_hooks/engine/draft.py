"""A file's text while rules work on it."""

import contextlib
import shutil
from collections.abc import Iterator
from pathlib import Path

from blade_hooks.system import files


class Overtaken(Exception):
    """Someone else wrote the file while we worked. Their text stands."""


class Draft:
    """Known tools change `text` in memory. It goes to disk before any other command, and at the end."""

    def __init__(self, path: Path, text: bytes) -> None:
        self.path = self.place = path
        self.text = self.saved = text

    def save(self) -> None:
        if self.text != self.saved:
            if not files.replace(self.place, self.saved, self.text):
                raise Overtaken
            self.saved = self.text

    def reload(self) -> bool:
        """Take up what a command did in place. False if the file has gone."""
        if (found := files.peek(self.place)) is not None:
            self.text = self.saved = found
        return found is not None

    def restore(self, text: bytes) -> None:
        if self.reload():
            self.text = text
            self.save()
        else:
            files.write(self.place, text)
            self.text = self.saved = text


@contextlib.contextmanager
def scratch(path: Path, text: bytes, on_disk: bool) -> Iterator[Draft]:
    """A stand-in for the file. On disk it lies beside it, so that the same configs and patterns apply."""
    draft = Draft(path, text)
    if not on_disk:
        yield draft
        return
    # A name without a suffix, such as Makefile, must be kept whole, so that goes in a folder.
    top = path.with_name(files.spare_name(path) + (f".{path.name[-100:]}" if path.suffix else ""))
    draft.place = top if path.suffix else top / path.name
    try:
        files.write(draft.place, text, 0o600)
        yield draft
    finally:
        files.remove(draft.place)
        shutil.rmtree(top, ignore_errors=True)
