"""PLACEHOLDER: its owner replaces this file."""


def recognises(source: object) -> bool:
    return False
