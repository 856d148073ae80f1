"""Checks and times Ferrule on a GPU, beside its peers. It needs no network."""
