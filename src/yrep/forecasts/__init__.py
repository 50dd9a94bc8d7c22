"""Withheld records: splits, leak checks, and the forecast of them."""
