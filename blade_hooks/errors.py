import os


class Problem(Exception):
    """Something the user can put right. The message names the file, the cause and the fix."""


def describe(error: Exception) -> str:
    """For a bug of ours: where it happened, but not its message, which may quote the payload."""
    if isinstance(error, Problem):
        return str(error)
    import traceback

    frames = traceback.extract_tb(error.__traceback__)[-4:]
    where = " < ".join(f"{os.path.basename(frame.filename)}:{frame.lineno}" for frame in reversed(frames))
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror} (at {where}). The edit stands. Run: blade-hooks doctor"
    return f"internal error, {type(error).__name__} at {where}. The edit stands. Please report this."
