"""The linear chain: scores in, probabilities and paths out."""

from crfocr.crf.chain import CRF, Chain
from crfocr.crf.packing import Packing
from crfocr.crf.tables import Tables

__all__ = ["CRF", "Chain", "Packing", "Tables"]
