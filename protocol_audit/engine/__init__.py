"""Carries out plans: each selection and fit once, in parallel, resumably."""

from protocol_audit.engine.parallel import map_in_parallel

__all__ = ["map_in_parallel"]
