"""What a resolved configuration costs in time and memory, known before any of the work is done.

Times are those of one x86 core, to within a small factor. Memory is an upper bound.
`benchmarks/cost.py` measures the times, and `tests/service/test_cost.py` the memory.
"""

from typing import NamedTuple

from minortrack.applications.arrays.direction_finding import MAX_COUNTED
from minortrack.applications.arrays.sources import MAX_CANDIDATES
from minortrack.applications.noise import MAX_MODELLED
from minortrack_app.pipeline.config import ArraySearch, StreamConfig

_SECONDS_PER_PRODUCT = 2.5e-10
_SECONDS_PER_MODEL = 3e-7
_CACHE_BYTES = 2**20  # Work on a larger matrix runs at half the speed.
_MATRIX_SPEEDUP = 4  # A product of two matrices makes better use of the CPU than one sample does.
_DECOMPOSITION = 16  # An eigendecomposition takes as long as this many of them.
_REPLY_BYTES = 70  # A number in a reply takes up to 23 as text, and is copied twice.
_REFIT_SECONDS = 4e-4  # A monitor spends this in Python every few hundred samples.
_LOOK_BYTES = 1000
_LOOK_SECONDS = 3e-4  # It is spent in Python, on the tracks and their history.


class Cost(NamedTuple):
    seconds: float
    memory: float
    """The bytes that the work takes for a while, beyond the models themselves."""


def largest_width(config: StreamConfig) -> int:
    """The longest vector that any of the models sees."""
    return config.width * (1 + (config.monitor["lags"] if config.monitor else 0))


def matrix_width(config: StreamConfig) -> int:
    """The side of the largest square matrix. A signal tracker's is as small as its subspace."""
    return largest_width(config) if config.has_matrices else config.tracker["n_components"] + 1


def saved_bytes(config: StreamConfig) -> int:
    """The size of the models' saved state."""
    n = config.width
    values = n * (2 * _covariance_width(config) + 3 * config.tracker["n_components"] + 128)
    if config.dictionary is not None:
        values += (4 * n + 2 * config.dictionary["sparsity"] + 8) * _block(config)
    if config.monitor is not None:
        columns = largest_width(config)
        values += columns * (8 * columns + 768) + config.monitor["max_warmup"] * n
    return _bytes(config, values)


def model_bytes(config: StreamConfig) -> int:
    """The models in memory: their saved state, and what is derived from it."""
    n = config.width
    values = n * (2 * _covariance_width(config) + 5 * config.tracker["n_components"]) + 8192
    if config.dictionary is not None:
        values += config.dictionary["n_atoms"] * (config.dictionary["n_atoms"] + 2 * n)
    if config.monitor is not None:
        values += 6 * largest_width(config) ** 2
    return saved_bytes(config) + _bytes(config, values)


def learning(config: StreamConfig, n_samples: int) -> Cost:
    """A frame of complete samples, from its decoded rows to its reply."""
    n, r, stride = config.width, config.tracker["n_components"], config.tracker.get("stride", 1)
    if config.subspace == "signal":
        solving = n * (8 + 2 * r + 4 * r * r / min(32, (config.tracker["memory"] or 1024) / 32))
    else:
        solving = n * n * r + 10 * n * r * r if stride == 1 else (n**3 + 20 * n * n * r) / stride
    products, n_models, n_series = 2 * n * _covariance_width(config) + solving, 1, 1
    if config.dictionary is not None:
        products += _pursuit(config)
        n_models, n_series = n_models + 1, n_series + 1
    if config.monitor is not None:
        products += 16 * largest_width(config) ** 2
        n_models, n_series = n_models + 2, n_series + 3
    seconds = n_models * _SECONDS_PER_MODEL + _seconds(config, products)
    if config.monitor is not None:
        seconds += _REFIT_SECONDS / min((config.monitor["memory"] or 2048) // 4, 512)
    memory = _bytes(config, 2 * n + largest_width(config)) + (n_series + 1) * _REPLY_BYTES
    n_vectors, n_values = n_samples / config.hop, n_samples * config.dim
    if config.array is not None:
        assert config.array.every is not None
        seconds += look(config).seconds / config.array.every
        memory += (_LOOK_BYTES + 32 * n) // config.array.every
    return Cost(
        n_vectors * seconds + n_values * 1e-8, n_vectors * memory + _bytes(config, 3 * n_values)
    )


def gap_seconds(config: StreamConfig) -> float:
    """What each missing value adds. The models learn its uncertainty as one more vector."""
    n, r = config.width, config.tracker["n_components"]
    products = 2 * n * n + 8 * n * r + n * r * r / 4 + 1000
    if config.monitor is not None:
        products += 8 * largest_width(config) ** 3 / n
    return _seconds(config, products) * config.window / config.hop


def step(config: StreamConfig) -> Cost:
    """What any one sample may set off: a decomposition, and learning the dictionary's block."""
    n, r = matrix_width(config), config.tracker["n_components"]
    block = 0 if config.dictionary is None else 2 * _block(config) * config.width
    seconds, memory = look(config)
    seconds += _matrix_seconds(config, _DECOMPOSITION * n**3)
    if config.subspace == "signal":  # It screens its first samples together, and solves in blocks.
        seconds += _seconds(config, config.width * (2000 + 64 * r + 4 * r * r))
        block += (192 + 8 * r) * config.width
    return Cost(seconds, memory + _bytes(config, 8 * n * n + block))


def look(config: StreamConfig) -> Cost:
    """One look for the sources of a stream's array."""
    if config.array is None:
        return Cost(0, 0)
    n_directions = config.array.finder().geometry.n_directions
    rank = search_rank(config, config.array)
    search = direction_search(config.dim, n_directions, rank, config.array.n_sources or MAX_COUNTED)
    return Cost(search.seconds + _LOOK_SECONDS, search.memory)


def warmup(config: StreamConfig) -> Cost:
    """The step that ends a monitor's longest warm-up. It fits many models to all of its rows."""
    n, usual = largest_width(config), step(config)
    if config.monitor is None:
        return usual
    n_rows = config.monitor["max_warmup"]
    products = n_rows * (20 * n * n + 5000 * n + 40_000) + 20 * _DECOMPOSITION * n**3
    return Cost(
        usual.seconds + 0.02 + _matrix_seconds(config, products),
        usual.memory + _bytes(config, n_rows * (11 * n + 6) + 20 * n * n + 2**14),
    )


def decoding_bytes(frame: str | bytes) -> int:
    return len(frame) * (12 if isinstance(frame, str) else 9)


def encoding(config: StreamConfig, n_samples: int) -> Cost:
    """Sparse codes of samples, with a reconstruction of each of their vectors."""
    sparsity = config.dictionary["sparsity"] if config.dictionary else 0
    values = n_samples / config.hop * (config.width + 2 * sparsity + 1)
    return _with_reply(config, 3 * _pursuit(config) * n_samples / config.hop, values)


def denoising(config: StreamConfig, n_samples: int) -> Cost:
    n_vectors = n_samples / min(config.hop, config.window)
    products = n_vectors * (_pursuit(config) + 50 * config.width)
    return _with_reply(config, products, n_samples * config.dim)


def search_rank(config: StreamConfig, search: ArraySearch) -> int:
    """How many rows a search decomposes. Each run of a subarray gives a signal tracker's anew."""
    if config.subspace == "minor":
        return config.width
    n_runs = config.width + 1 - (search.subarray or config.width)
    return int(2 * n_runs * config.tracker["n_components"])


def direction_search(n_sensors: int, n_directions: int, rank: int, n_sources: int) -> Cost:
    """`music`: the kind of noise, the fit of the sources, and the spectrum on a grid."""
    n, k = n_sensors, min(max(n_sources, 1), n_sensors, rank)
    noise = 4e-9 * n * rank * min(n, rank) + (30 * (2e-4 + 4e-9 * n**3) if n <= MAX_MODELLED else 0)
    scans = 2 * n_directions + 10 * (k + 4) * min(n_directions, MAX_CANDIDATES)
    seconds = noise + scans * n * (4e-9 + 1e-9 * k) + 1e-5 * n * k * k
    return Cost(
        seconds,
        n_directions * (100 + _REPLY_BYTES) + MAX_CANDIDATES * (1000 + 40 * k) + 160 * n * rank,
    )


def tone_search(window: int, rank: int) -> Cost:
    """`find_tones`: a climb to each likely peak. A real tone has a rank of 2."""
    rank = min(max(rank, 1), window)
    evaluations = 6 * window + 100 * min(4096, 72 * rank)
    seconds = evaluations * window * (2e-8 + 4e-10 * rank) + 4e-9 * window**3
    return Cost(seconds, 4096 * 80 * window)


def law_search(config: StreamConfig) -> Cost:
    """Finding the laws, at its worst: nearly every channel is in nearly every law."""
    n = config.dim
    seconds = (2.2e-3 * n + 2.6e-5 * n * n) * (3 if config.is_complex else 1)
    return Cost(seconds, _bytes(config, 5 * min(200 * n * n, 2_000_000) + 4 * config.width**2))


def reconciling(config: StreamConfig, n_samples: int, n_gaps: int) -> Cost:
    """Up to four passes, in which each gap and each suspect costs ten times what its row does."""
    n = config.dim
    products = 10 * n**3 + (16 * n_samples + 40 * n_gaps) * n * n + 9000 * n_samples * n
    reply = _with_reply(config, products, n_samples * n)
    return Cost(reply.seconds, reply.memory + _bytes(config, 12 * n_samples * n))


def _with_reply(config: StreamConfig, products: float, n_values: float) -> Cost:
    numbers = n_values * (2 if config.is_complex else 1)
    return Cost(_seconds(config, products) + 1e-7 * numbers, numbers * (40 + _REPLY_BYTES))


def _pursuit(config: StreamConfig) -> float:
    """The products in one vector's sparse code."""
    if config.dictionary is None:
        return 0
    return float(
        config.dictionary["n_atoms"] * (2 * config.width + config.dictionary["sparsity"] ** 2)
    )


def _covariance_width(config: StreamConfig) -> int:
    return config.width if config.subspace == "minor" else 0


def _block(config: StreamConfig) -> int:
    return max(128, config.dictionary["n_atoms"]) if config.dictionary else 0


def _bytes(config: StreamConfig, n_values: int) -> int:
    return n_values * (16 if config.is_complex else 8)


def _matrix_seconds(config: StreamConfig, products: float) -> float:
    return products * _SECONDS_PER_PRODUCT / _MATRIX_SPEEDUP * (4 if config.is_complex else 1)


def _seconds(config: StreamConfig, products: float) -> float:
    is_cached = _bytes(config, largest_width(config) * matrix_width(config)) <= _CACHE_BYTES
    return _matrix_seconds(config, products) * _MATRIX_SPEEDUP * (1 if is_cached else 2)
