"""Synthetic labelled pictures of one line of text.

A picture is made in stages: `writers` choose a text and its glyphs, `style` and `layout` set them
in a line, `wear` changes the strokes, `page` adds margins and marks, and `camera` makes the greys.
"""
