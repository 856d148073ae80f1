"""Ferrule beside its peers, on real models. Run it with `make bench`."""
