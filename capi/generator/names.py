"""Spells the description's snake_case names as other languages do."""


def class_name(name: str) -> str:
    return name.title().replace("_", "")


def camel_case(name: str) -> str:
    return name[0] + class_name(name)[1:]
