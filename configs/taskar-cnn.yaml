# A first-order CRF over a convolutional network, for the published protocols.
data:
  train: ../data/letter.data.gz
  test_folds: [0]
  validation: 0.05
  hold_out: samples  # random samples: the test folds hold the same 55 words as training
model:
  # Like `pair`, `position` learns something of the vocabulary. It does not suit new words.
  features: [conv, pair, start, stop, position]
context:
  source: none
