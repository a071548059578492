"""Observes the checked code from inside its own process."""
