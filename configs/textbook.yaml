# The textbook CRF: indicators of the label, of a pixel with the label, and of a pair of labels.
data:
  train: ../data/letter.data.gz
  test_folds: [0]
  hold_out: samples  # validates on random samples, as the published protocols do
model:
  features: [label, pixel, pair]
context:
  source: none
