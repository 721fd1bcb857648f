"""Finding a project's tools and writing its settings. A hook never imports this."""
