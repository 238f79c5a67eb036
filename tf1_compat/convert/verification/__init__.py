"""Runs a TF1 graph and its conversion on the same inputs, and compares what they give."""

from tf1_compat.convert.verification.comparison import Check, compare

__all__ = ["Check", "compare"]
