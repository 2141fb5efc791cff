"""Narrowband sensor arrays: their geometry, direction finding and beamforming."""
