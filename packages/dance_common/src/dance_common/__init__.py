"""What both cores need: the input error, atomic writes, safe unpickling and the Fréchet distance."""

from dance_common.errors import InputError

__all__ = ["InputError"]
