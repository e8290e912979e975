"""Frames in, scores out. A model adds up the scores of its features."""
