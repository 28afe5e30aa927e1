"""Sensor tracks: a reader for each format, and one speaker's files on one clock."""
