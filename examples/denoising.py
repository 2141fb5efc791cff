"""Clean a bearing's vibration signal with atoms that were learned from the noisy signal itself."""

import numpy as np

from minortrack import DelayEmbedding, KPCADictionary
from minortrack.applications import denoise

rng = np.random.default_rng(0)
impacts = rng.normal(size=50_000) * (rng.random(50_000) < 0.01)
ringing = np.exp(-np.arange(80) / 15) * np.sin(0.7 * np.arange(80))
clean = np.convolve(impacts, ringing, "same")
noisy = clean + 0.5 * clean.std() * rng.normal(size=clean.shape)

embedding, dictionary = DelayEmbedding(window=32), KPCADictionary(sparsity=2)
for frame in np.split(noisy[:, np.newaxis], 100):
    dictionary.update(embedding.update(frame))


def quality_db(signal):
    return 20 * np.log10(clean.std() / (signal - clean).std())


cleaned = denoise(dictionary, noisy)
print(f"signal over noise: {quality_db(noisy):.1f} dB before, {quality_db(cleaned):.1f} dB after")
