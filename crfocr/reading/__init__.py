"""Picture, frames, scores, search, reading: the one path of validation, `eval` and `predict`."""
