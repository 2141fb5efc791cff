"""Sparse codes by orthogonal matching pursuit, and dictionaries learned by KPCA."""

from minortrack.dictionary.estimator import KPCADictionary
from minortrack.dictionary.sparse_codes import omp

__all__ = ["KPCADictionary", "omp"]
