"""Direction finding in wideband recordings, such as speech. `localization.py` is the outline."""
