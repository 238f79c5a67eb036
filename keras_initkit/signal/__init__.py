"""Measuring a model: taps on its layers, the moments they yield, and what those say."""
