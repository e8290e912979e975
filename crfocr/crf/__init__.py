"""The linear chain. It knows no pixel, file or letter. `scores` and `topology` need no torch."""
