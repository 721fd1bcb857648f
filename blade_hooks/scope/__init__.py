"""Pure functions on text: which lines are whose, and which changes are kept."""
