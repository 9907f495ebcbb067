"""Sources of live frames."""
