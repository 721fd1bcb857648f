"""Seeded edits of real code through the registered hook, judged by oracles that are not the formatter."""
