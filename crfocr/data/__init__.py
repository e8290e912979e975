"""Samples and their labels: tables, folders, splits and rendered text."""
