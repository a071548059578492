"""The figures of the audit report. Each module imports matplotlib, so import them late."""
