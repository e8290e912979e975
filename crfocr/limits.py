"""Sizes far above real use. Past one, crfocr refuses rather than runs out of memory."""

PICTURE_PIXELS = 110_000_000  # phones take up to 108 million
PDF_PAGES = 100_000
STRING_LETTERS = 10_000
LINE_ASPECT = 250  # width over height of the ink of an uncut picture
UNPACKED_BYTES = 1 << 30
TEXT_BYTES = 1 << 26  # a file that is read whole: a config, a label table, a lexicon
TABLE_COLUMNS = 100  # keys of JSON records that are looked at
LEXICON_LETTERS = 32_000_000
CONTEXT_LETTERS = 8_000_000  # of the text behind an n-gram
ALPHABET = 8_000
FRAME_SIDE = 128
FEATURE_WEIGHTS = 65_000_000
PATTERN_STATES = 20_000
TOP = 1_000
