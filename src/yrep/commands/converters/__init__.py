"""Readers of the formats that `convert` turns into NetCDF."""
