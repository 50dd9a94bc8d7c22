"""Scores of forecasts, importance sampling, and comparison of models."""
