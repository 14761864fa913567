"""Words that identify nobody, though they stand where a user's or a host's name could."""

import re

_COMMON = """
    about account admin all an and anonymous any api app application assistant auto batch bucket cache cloud cluster
    code compute conda config container controller cpu cuda custom data dataset debug default deploy dev development
    device disabled distributed docker docs download driver ec2-user empty enabled env error eval example experiment
    expired failed false file for from gcr git gitlab gloo google gpu group head high home host hostname http https in
    index info input internal invalid is jovyan job jupyter kube-system kubeflow kubernetes latest launcher leader
    lightning local localdomain localhost log login long low mail main master mirror missing mlflow model n/a na name
    namespace nan nccl net new nil no nobody node none normal not null nvidia of off ok on optional or org output owner
    pod port private prod production project proxy public pypi python pytorch rank ray redacted registry repo
    required resolve root run runner s3 self server service shared short slurm staging standard static storage
    str string system task tcp team test that the this to tools torch train trainer training true ubuntu unauthorized
    undefined unknown unset user username usr value warning web with work worker workspace www yes your
"""
COMMON = frozenset(_COMMON.split())
_NUMBERED = re.compile(
    r"(?:node|rank|cuda|eth|ib|mlx|bond|docker|fp|bf|u?int|b?float|complex|step|epoch|iter|layer|python"
    r"|checkpoint|sha|base|utf|ipv|sm|cu|o2ib|default|phase|stage|version|attempt)[\d._]+|(?:checkpoint|step|epoch|utf|rank)-\d+"
    r"|(?:en[opsP]|ib[opsP])\d\w*"
)


def is_common(word: str) -> bool:
    """Also a number, and a single letter."""
    word = word.lower()
    if word in COMMON or word.removesuffix("s") in COMMON or _NUMBERED.fullmatch(word):
        return True
    return len(word) < 2 or not any(map(str.isalpha, word))
