"""Timelines, tables, subtitles and the overlay."""
