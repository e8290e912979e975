# The recipe of the shipped model. docs/base.md says what data/sources must hold.
data:
  alphabet: ' !"#$%&''()*+,-./0123456789:;<=>?@ABCDEFGHIJKLMNOPQRSTUVWXYZ[\]^_`abcdefghijklmnopqrstuvwxyz{|}~£¥§°€ÀÁÂÃÄÅÆÇÈÉÊËÌÍÎÏÑÒÓÔÕÖØÙÚÛÜßàáâãäåæçèéêëìíîïñòóôõöøùúûü'
  validation: 0
  render:
    fonts: [../data/sources/print, ../data/sources/segments]
    hands: ../data/sources/hand
    ink: [../data/sources/pen.npz, ../data/sources/spliced.npz, ../data/sources/digits.npz]
    words: ../data/sources/words.txt
    pictures: 10000
context:
  source: none
training:
  optimizer: muon
  epochs: 300
  batch_size: 64
  lr: 0.002
  weight_decay: 0.05
  augment: 0  # every picture is new
init: none
