"""Signals in time: the frequencies of tones, and denoising."""
