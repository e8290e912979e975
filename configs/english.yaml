# Reads handwritten lower-case English, also words that the letters set does not hold.
data:
  train: ../data/letter.data.gz
  test_folds: [0]
  alphabet: abcdefghijklmnopqrstuvwxyz
model:
  features: [conv]
context:
  source: ../data/american-english.txt
  drop_first: true
