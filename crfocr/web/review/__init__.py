"""Checking, correcting and tuning in the browser."""
