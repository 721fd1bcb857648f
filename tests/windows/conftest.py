"""These tests need a Windows Python. On Linux, scripts/windows runs them under Wine."""

import ctypes
import sys

import pytest

collect_ignore_glob = [] if sys.platform == "win32" else ["test_*.py"]
WINE = sys.platform == "win32" and hasattr(ctypes.windll.ntdll, "wine_get_version")


def not_under_wine(why):
    return pytest.mark.skipif(WINE, reason=f"under Wine, {why}")
