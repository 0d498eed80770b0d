"""Judging a reply against its item."""
