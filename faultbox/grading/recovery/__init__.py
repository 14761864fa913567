"""Measure how a job recovered, and compare that with its scenario's `recovery`. These are pure functions."""

from faultbox.grading.recovery.verdict import Judgement, judge, judge_stored

__all__ = ["Judgement", "judge", "judge_stored"]
