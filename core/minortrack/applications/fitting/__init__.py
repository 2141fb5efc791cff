"""Streaming fits: total least squares, planes, circles and ellipsoids."""
