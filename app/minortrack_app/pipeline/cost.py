"""Rough time and memory of a resolved configuration, known before anything is allocated.

The constants come from one x86 core. They size batches and limits, so a factor of two is harmless.
"""

from minortrack_app.pipeline.config import StreamConfig

_SECONDS_PER_PRODUCT = 2.5e-10
_SECONDS_PER_MODEL = 3e-7
_DECOMPOSITION = 4  # products in an eigendecomposition, in units of n³


def item_bytes(config: StreamConfig) -> int:
    return 16 if config.is_complex else 8


def largest_width(config: StreamConfig) -> int:
    """The longest vector that any of the models sees."""
    return config.width * (1 + (config.monitor["lags"] if config.monitor else 0))


def seconds_per_vector(config: StreamConfig) -> float:
    n, r, stride = config.width, config.tracker["n_components"], config.tracker["stride"]
    solving = n * n * r + 4 * n * r * r if stride == 1 else (n**3 + 20 * n * n * r) / stride
    products, n_models = 2 * n * n + solving, 1
    if config.missing == "impute":
        products += n * n
    if config.dictionary is not None:
        atoms, sparsity = config.dictionary["n_atoms"], config.dictionary["sparsity"]
        products += atoms * (2 * n + sparsity**2)
        n_models += 1
    if config.monitor is not None:
        products += 16 * largest_width(config) ** 2
        n_models += 2
    return n_models * _SECONDS_PER_MODEL + _seconds(config, products)


def longest_step_seconds(config: StreamConfig) -> float:
    """The work that a single sample can set off."""
    return _seconds(config, _DECOMPOSITION * largest_width(config) ** 3)


def model_bytes(config: StreamConfig) -> int:
    n = config.width
    values = 6 * n * n + 8 * n * config.tracker["n_components"] + 128 * n
    if config.dictionary is not None:
        atoms = config.dictionary["n_atoms"]
        values += atoms * (atoms + 6 * n) + 128 * n
    if config.monitor is not None:
        width = largest_width(config)
        values += 12 * width**2 + min(config.monitor["warmup"] * width, 2**24)
    return int(values * item_bytes(config))


def decoding_seconds(frame: str | bytes) -> float:
    return len(frame) * (5e-8 if isinstance(frame, str) else 2e-9)


def decoding_bytes(frame: str | bytes) -> int:
    return len(frame) * (25 if isinstance(frame, str) else 5)


def _seconds(config: StreamConfig, products: float) -> float:
    return products * _SECONDS_PER_PRODUCT * (3 if config.is_complex else 1)
