"""These tests need a Windows Python. On Linux, scripts/windows runs them under Wine."""

import ctypes
import sys

import pytest


def _wine():
    """Its major version, or None on a real Windows."""
    if sys.platform != "win32" or not (ask := getattr(ctypes.cdll.ntdll, "wine_get_version", None)):
        return None
    ask.restype = ctypes.c_char_p
    return int(ask().partition(b".")[0])


def not_under_wine(why, before=1000):
    return pytest.mark.skipif((_wine() or before) < before, reason=f"under Wine, {why}")


if _wine():
    # The first program to want a desktop starts Wine's explorer.exe, which then holds that program's stderr
    # open. If that were a hook's, a test would wait for ever.
    ctypes.windll.user32.GetDesktopWindow()
