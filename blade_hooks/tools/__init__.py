"""The tools that we know: their presets, and all that turns a preset into a call."""
