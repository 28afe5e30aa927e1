"""Figures and pages. Everything here draws what it is given, and computes no score."""
