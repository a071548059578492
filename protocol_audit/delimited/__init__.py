"""Delimited text files as people really save them."""

from protocol_audit.delimited.frame import read_frame

__all__ = ["read_frame"]
