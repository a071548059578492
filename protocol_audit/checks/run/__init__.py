"""Starts the checked code, and keeps it from changing anything."""
