"""Tongue shapes: grid lines, the two-number model, and its baselines."""
