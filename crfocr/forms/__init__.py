"""A template, a page aligned to it, rules across fields, a spreadsheet."""
