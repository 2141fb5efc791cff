"""The way in: frames are decoded, validated and joined into journal entries."""
