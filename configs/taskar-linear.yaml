# The convex problem that CRFsuite and Wapiti solve: all of folds 1 to 9, to the minimum.
data:
  train: ../data/letter.data.gz
  test_folds: [0]
  validation: 0
model:
  features: [label, pixel, pair]
context:
  source: none
training:
  optimizer: lbfgs
  l2: 1.0
