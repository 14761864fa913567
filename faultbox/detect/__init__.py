"""Evidence to findings. Nothing here sees a scenario, or needs torch, Docker or Linux."""

from faultbox.detect.diagnosis import diagnose
from faultbox.detect.reading import telling_words
from faultbox.detect.rules.ruleset import RuleSet, load_rules

__all__ = ["RuleSet", "diagnose", "load_rules", "telling_words"]
