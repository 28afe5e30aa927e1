"""Tongue shapes in millimetres, the grids that they are measured on, and their split."""
