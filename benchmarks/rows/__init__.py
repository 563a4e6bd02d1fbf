"""The rows of speed.py. Each is a function of the inputs that measures one feature and its baseline."""

from dataclasses import dataclass

from measure import Cost


@dataclass(frozen=True)
class Result:
    cost: Cost
    baseline_name: str
    baseline: Cost
