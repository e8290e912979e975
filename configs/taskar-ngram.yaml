# A network and a 5-gram of the training labels. It learns the 55 words of the set by heart.
data:
  train: ../data/letter.data.gz
  test_folds: [0]
  hold_out: samples  # random samples: the test folds hold the same 55 words as training
model:
  features: [conv]
context:
  source: labels
training:
  epochs: 12  # with so few words to choose from, more adds little
