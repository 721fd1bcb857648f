"""From an event to a reply: plan the steps, run them, and say what came of it."""
