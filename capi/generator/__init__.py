"""Turns the API description into the C header, the export list, binding glue and the reference."""
