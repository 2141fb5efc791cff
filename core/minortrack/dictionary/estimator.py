"""The dictionary estimator."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from minortrack.dictionary.batch import fit_batch
from minortrack.dictionary.codebook import MAX_ATOMS, allocate_codebook, new_codebook, refresh
from minortrack.dictionary.coding import SparseCodes
from minortrack.dictionary.sparse_codes import check_tol, encode, unit_atoms
from minortrack.dictionary.stream import learn_rows, new_state
from minortrack.estimator import StreamingEstimator, check_choice, check_count
from minortrack.numerics.jit import entry_point
from minortrack.samples import Array, Missing, SampleError, as_samples

_NEVER_NEGATIVE = ("atom_count", "atom_age", "block_errors", "gate_l", "gate_floor", "counts")


class KPCADictionary(ClassNamePrefixFeaturesOutMixin, TransformerMixin, StreamingEstimator):  # type: ignore[misc]
    """A sparse dictionary, learned by K-principal component analysis (not kernel PCA).

    `update` learns from a stream. `fit` is the batch algorithm of Yu, Feng, Fan & Shen,
    "Dictionary learning based on principle component analysis", Control and Decision 28(7), 2013.

    Parameters
    ----------
    n_atoms : int, optional
        By default, twice the number of channels n.
    sparsity : int, optional
        The most atoms in a code. By default min(3, n // 2), and at least 1.
    atom_update : {"kpca", "ksvd"}, default="kpca"
        KPCA centres the errors that an atom is refitted to; K-SVD does not.
    random_state : int, default=0
        Seeds the first atoms.
    tol : float, optional
        A code takes no more atoms once its squared error is at most this. With it, `sparsity` sets
        no limit by default.
    max_iter : int, default=50
        The passes that `fit` makes over its samples.
    missing : {"error", "impute"}, default="error"
        Refuse NaN, or code its row on the other channels.

    Attributes
    ----------
    components_ : ndarray of shape (n_atoms, n)
        The atoms, as unit rows.
    usage_ : ndarray of shape (n_atoms,)
        Each atom's share of the energy lately explained.
    is_ready_ : bool
        Whether it has learned from a block. Until then, the atoms are random.
    block_size_, n_samples_seen_ : int
        How many samples are learned at a time, and how many have arrived.
    error_history_ : ndarray of shape (n_iter_,)
        After `fit`, the total squared error after each pass.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> shapes = np.array([[1, 0, 0], [0, 0.6, 0.8], [0.6, 0.8, 0]])
    >>> X = rng.normal(size=(5000, 1)) * shapes[rng.integers(3, size=5000)]
    >>> dictionary = KPCADictionary(n_atoms=6, sparsity=1)
    >>> errors = dictionary.update(X)
    >>> bool(errors[:100].mean() > 0.01), bool(errors[-100:].mean() < 1e-6)
    (True, True)
    >>> dictionary.reconstruct([[0, 3, 4]]).round(2) + 0
    array([[0., 3., 4.]])
    """

    def __init__(
        self,
        n_atoms: int | None = None,
        sparsity: int | None = None,
        atom_update: Literal["kpca", "ksvd"] = "kpca",
        random_state: int = 0,
        *,
        tol: float | None = None,
        max_iter: int = 50,
        missing: Missing = "error",
    ) -> None:
        self.n_atoms = n_atoms
        self.sparsity = sparsity
        self.atom_update = atom_update
        self.random_state = random_state
        self.tol = tol
        self.max_iter = max_iter
        self.missing = missing

    def resolve_params(self, n_features: int) -> dict[str, Any]:
        n_atoms = 2 * n_features if self.n_atoms is None else self.n_atoms
        n_atoms = check_count("n_atoms", n_atoms, high=MAX_ATOMS)
        usual = max(1, min(3, n_features // 2, n_atoms))
        if self.tol is not None:
            usual = min(n_atoms, n_features)
        sparsity = usual if self.sparsity is None else self.sparsity
        return {
            "n_atoms": n_atoms,
            "sparsity": check_count("sparsity", sparsity, high=min(n_atoms, n_features)),
            "atom_update": check_choice("atom_update", self.atom_update, "kpca", "ksvd"),
            "random_state": check_count("random_state", self.random_state, low=0),
            "tol": check_tol(self.tol),
            "max_iter": check_count("max_iter", self.max_iter),
            "missing": check_choice("missing", self.missing, "error", "impute"),
        }

    def update(self, X: ArrayLike) -> Array:
        """Score each row, then learn it.

        Parameters
        ----------
        X : array-like of shape (N, n) or (n,)

        Returns
        -------
        ndarray of shape (N,)
            The squared errors ‖x - code @ atoms‖².
        """
        rows = self._rows_to_learn(X)
        errors = np.empty(len(rows))
        if not self._has_gram:
            self._rebuild_scratch()
        _learn_rows_for(rows.dtype)(rows, self._state, self._tol, self._centre, errors)
        return errors

    def partial_fit(self, X: ArrayLike, y: None = None) -> Self:
        """Learn the next rows of the stream, as `update` does.

        Parameters
        ----------
        X : array-like of shape (N, n) or (n,)
        y : ignored

        Returns
        -------
        self
        """
        self.update(X)
        return self

    def fit(self, X: ArrayLike, y: None = None, *, initial_atoms: ArrayLike | None = None) -> Self:
        """Forget everything, and learn from all of X at once. `update` can carry on from there.

        Parameters
        ----------
        X : array-like of shape (N, n)
        y : ignored
        initial_atoms : array-like of shape (n_atoms, n), optional
            Where the search starts. By default it starts from rows of X, with codes that grow to
            their full length over the first half of the passes.

        Returns
        -------
        self
        """
        given = None if initial_atoms is None else self._check_initial_atoms(initial_atoms, X)
        rows = self._rows_to_fit(X)
        atoms = self._atoms if given is None else given
        state, self.error_history_ = fit_batch(rows, atoms, self.params_, reseed=given is None)
        self.n_iter_ = len(self.error_history_)
        self._state, self._has_gram = state, True
        return self

    def encode(self, X: ArrayLike) -> tuple[Array, Array]:
        """Code rows sparsely, without learning them.

        Parameters
        ----------
        X : array-like of shape (N, n) or (n,)

        Returns
        -------
        indices, values : ndarray of shape (N, sparsity)
            As `omp` gives them.
        """
        return self._encode(X)[:2]

    def sparse_errors(self, X: ArrayLike) -> Array:
        """Score rows without learning them.

        Parameters
        ----------
        X : array-like of shape (N, n) or (n,)

        Returns
        -------
        ndarray of shape (N,)
            The squared errors, over the channels that are present.
        """
        return self._encode(X).errors

    def reconstruct(self, X: ArrayLike) -> Array:
        """Code rows, and rebuild them from their codes.

        Parameters
        ----------
        X : array-like of shape (N, n) or (n,)

        Returns
        -------
        ndarray of shape (N, n)
            It has a value in every channel, present or not.
        """
        indices, values = self.encode(X)
        atoms = self._atoms
        rows = np.zeros((len(values), self.n_features_in_), self.dtype_)
        for chosen, weights in zip(indices.T, values.T, strict=True):
            rows += weights[:, np.newaxis] * atoms[chosen]
        return rows

    def transform(self, X: ArrayLike) -> Array:
        """Code rows, as a dense matrix.

        Parameters
        ----------
        X : array-like of shape (N, n)

        Returns
        -------
        ndarray of shape (N, n_atoms)
        """
        indices, values, *_ = self._encode(X, streaming=False)
        dense = np.zeros((len(values), self._n_features_out), self.dtype_)
        np.put_along_axis(dense, indices, values, axis=1)
        return dense

    def inverse_transform(self, X: ArrayLike) -> Array:
        """Rebuild rows from dense codes.

        Parameters
        ----------
        X : array-like of shape (N, n_atoms)

        Returns
        -------
        ndarray of shape (N, n)
        """
        self._require_started()
        dense = as_samples(X)
        if dense.shape[1] != self._n_features_out:
            message = f"a code has {dense.shape[1]} values; there are {self._n_features_out} atoms"
            raise SampleError(message, "wrong_width")
        return dense @ self._atoms

    def score(self, X: ArrayLike, y: None = None) -> float:
        """Rate the dictionary on X, for a parameter search to maximise.

        Parameters
        ----------
        X : array-like of shape (N, n)
        y : ignored

        Returns
        -------
        float
            Minus the mean squared error.
        """
        return -float(self.sparse_errors(X).mean())

    @property
    def components_(self) -> Array:
        """The atoms: (n_atoms, channels), unit rows."""
        return self._atoms.copy()

    @property
    def usage_(self) -> Array:
        """Each atom's share of the energy lately explained. All zero until `is_ready_`."""
        self._require_started()
        strengths: Array = self._state.sums.tallies["strength"]
        return strengths / (strengths.sum() or 1.0)

    @property
    def is_ready_(self) -> bool:
        """Whether it has learned from a block. Until then, the atoms are random."""
        return self.__sklearn_is_fitted__() and bool(self._state.gates["learned"][0])

    @property
    def block_size_(self) -> int:
        """How many samples, silent and repeated ones aside, are learned at a time."""
        self._require_started()
        return len(self._state.block.errors)

    @property
    def n_samples_seen_(self) -> int:
        self._require_started()
        return int(self._state.counts[0])

    @property
    def _atoms(self) -> Array:
        self._require_started()
        return self._state.book.atoms[:, : self.n_features_in_]

    @property
    def _n_features_out(self) -> int:
        return len(self._atoms)

    def _encode(self, X: ArrayLike, *, streaming: bool = True) -> SparseCodes:
        rows = self._rows_to_score(X, streaming=streaming)
        book = self._state.book if self._has_gram else new_codebook(self._atoms, self.dtype_)
        return encode(rows, book, self.params_["sparsity"], self._tol)

    def _check_initial_atoms(self, given: ArrayLike, X: ArrayLike) -> Array:
        rows = as_samples(X, missing=self.missing)
        n_atoms = self.resolve_params(rows.shape[1])["n_atoms"]
        atoms = unit_atoms(given, rows.shape[1])[0]
        if len(atoms) != n_atoms or not atoms.any(axis=1).all():
            raise ValueError(f"initial_atoms must be {n_atoms} rows, none all zero")
        if not np.can_cast(atoms.dtype, rows.dtype):
            raise ValueError("initial_atoms are complex, but X is real")
        return atoms

    def _allocate(self) -> None:
        params, n = self.params_, self.n_features_in_
        shape = (params["n_atoms"], n * self.dtype_.itemsize // 8)
        # Not the seed's own sequence, from which a simulation may have drawn its true atoms.
        rng = np.random.default_rng(params["random_state"]).spawn(1)[0]
        atoms = rng.normal(size=shape).view(self.dtype_)
        book = allocate_codebook(unit_atoms(atoms, n)[0], self.dtype_)
        self._has_gram = False  # it can take seconds, and a saved state may replace these atoms
        self._state = new_state(book, params["sparsity"])
        self._tol = params["tol"] or 0.0
        self._centre = params["atom_update"] == "kpca"

    def _state_arrays(self) -> dict[str, Array]:
        _, sums, block, gates, counts = self._state
        for array in block:
            array[counts[1] :] = 0  # what is left there depends on the framing
        n = self.n_features_in_
        return {
            "atoms": self._atoms,
            "atom_totals": sums.totals[:, :n],
            "atom_moments": sums.moments[:, :n],
            **{f"atom_{name}": sums.tallies[name] for name in sums.tallies.dtype.names or ()},
            "block_indices": block.indices,
            "block_values": block.values,
            "block_residuals": block.residuals[:, :n],
            "block_errors": block.errors,
            **{f"gate_{name}": gates[name] for name in gates.dtype.names or ()},
            "counts": counts,
        }

    def _rebuild_scratch(self) -> None:
        refresh(self._state.book)
        self._has_gram = True

    def _check_state(self, state: Mapping[str, Array]) -> None:
        check_count("the block's length", int(state["counts"][1]), 0, self.block_size_ - 1)
        for index in (state["block_indices"].min(), state["block_indices"].max()):
            check_count("an atom's index", int(index), 0, self._n_features_out - 1)
        if not np.allclose(np.linalg.norm(state["atoms"], axis=1), 1):
            raise ValueError("the state's atoms must have unit length")
        if min(state[name].min() for name in state if name.startswith(_NEVER_NEGATIVE)) < 0:
            raise ValueError("the state's counts and energies must not be negative")


@cache
def _learn_rows_for(dtype: np.dtype[Any]) -> Callable[..., None]:
    state = KPCADictionary().start(1, dtype)._state
    return entry_point(learn_rows, np.empty((1, 1), dtype), state, 0.0, True, np.empty(1))
