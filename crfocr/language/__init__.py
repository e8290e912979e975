"""What is known of strings before any picture: n-grams, lexicons and patterns, and one search."""
