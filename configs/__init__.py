"""Hydra config groups. A key that is left out has its dataclass default."""
