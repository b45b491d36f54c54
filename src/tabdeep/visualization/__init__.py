"""Figures, videos and windows. matplotlib is slow to import, so import these modules lazily."""
