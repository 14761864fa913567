"""Private words go, in whatever form and wherever in a text they stand. The rest stays."""

import json
import random
import re

import pytest

from faultbox.privacy import search
from faultbox.privacy.recogniser import TELLTALES, mentions_in
from faultbox.privacy.scrubber import Scrubber
from tests.privacy.examples import EXAMPLES, SECRETS

FILLER = "[rank0]: step 7 | loss 2.31 | 41000 tokens/s\n"


def scrubbed(text, **keywords):
    scrubber = Scrubber(**keywords)
    scrubber.learn(text)
    return scrubber.scrub(text)


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.words[0])
def test_a_private_word_goes(example):
    result = scrubbed(example.text)
    assert example.left_in(result) == []
    assert result.count("\n") == example.text.count("\n")


@pytest.mark.parametrize(
    "carried",
    [
        lambda text: text.replace("\n", "\r\n") + "\r\n",
        lambda text: json.dumps({"log": f"{text}\n"}) if "\n" not in text else text,
        lambda text: f"2025-01-01T00:00:00Z [rank3]: {text}",
    ],
    ids=["windows", "json", "prefixed"],
)
def test_a_secret_goes_however_its_line_was_carried(carried):
    assert [word for one in SECRETS for word in one.left_in(scrubbed(carried(one.text)))] == []


@pytest.mark.parametrize(
    "text",
    [
        "    login(token=args.hf_token)\n    client = Client(api_key=os.environ['KEY'], host=host, user=self.user)",
        "    model = load(name, token=hf_token, use_auth_token=True)",
        "HF_TOKEN=$HF_TOKEN PWD=/workspace TOKENIZERS_PARALLELISM=false HF_TOKEN_PATH=/root/token",
        "pad_token_id=128001 time per token: 0.031 consumed tokens: 104857600 unk_token='[UNK]'",
        "WANDB_API_KEY:  <set to the key 'key' in secret 'wandb'>",
        "Invalid token: Could not be read. No route to host: Connection timed out",
        "wait timeout after 600000ms, keys: /default_pg/0//cuda//0, store_based_barrier_key:1",
        "undefined symbol: _ZN3c104cuda9SetDeviceEi17ab in T5ForConditionalGeneration",
        "commit 5b1f0c9e7d3a46828b1f0c9e7d3a46828b1f0c9e, cast to bfloat16 on cuda:0 via eth0",
        "see https://pytorch.org/docs/stable/elastic/errors.html or https://github.com/NVIDIA/nccl/issues",
        "from urllib3 import x; scipy.io; self.net; fp16: true",
        "10:00:00 [default1]:[rank1]: resnet50 cifar10, amd64, float32 opCount abcd12 node 12",
    ],
)
def test_what_only_looks_private_stays(text):
    assert scrubbed(text) == text


def test_a_word_is_replaced_in_its_other_spellings():
    text = "/home/renée/a USER=thistlewood password=a+b/c=d9\n"
    others = r"ren\u00e9e RENÉE %2Fthistlewood thistlewood2 a%2Bb%2Fc%3Dd9"
    assert scrubbed(text + others).splitlines()[1] == "user-1 user-1 %2Fuser-2 user-22 secret-1"


def test_the_hosts_of_a_list_are_replaced_one_by_one():
    assert (
        scrubbed("NODELIST=falcon[07-09]\nfalcon08 falcon09 falcon08") == "NODELIST=host-1[07-09]\nhost-2 host-3 host-2"
    )


def test_a_spared_word_is_replaced_only_where_it_is_a_name():
    assert scrubbed("/home/memory/a.py: out of memory", spared={"memory"}) == "/home/user-1/a.py: out of memory"


def test_a_private_key_goes_behind_any_prefix():
    body = ["MIIEvQIBADANBg" + "kqhk/G9w0B" * 5] * 25 + ["Zm9v/w=="]
    lines = ["-----BEGIN RSA PRIVATE KEY-----", *body, "-----END RSA PRIVATE KEY-----"]
    result = scrubbed(FILLER * 170 + "".join(f"[rank0]: {line}\n" for line in lines))
    assert re.findall("MIIE|kqhk|Zm9v", result) == []


@pytest.mark.parametrize("seed", range(3))
def test_the_place_of_a_line_and_the_cuts_between_blocks_do_not_matter(seed):
    dice = random.Random(seed)
    text = "".join(f"{FILLER * dice.randrange(200)}{example.text}\n" for example in EXAMPLES)
    cuts = sorted(dice.sample(range(len(text)), 60))
    blocks = [text[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
    alone = {mention[:2] for example in EXAMPLES for mention in mentions_in([f"{FILLER}{example.text}\n{FILLER}"])}
    assert {mention[:2] for mention in mentions_in(blocks)} == alone


def test_the_shortcuts_lose_no_match():
    for example in EXAMPLES:
        every = {
            one
            for telltale in TELLTALES
            for match in telltale.compiled.finditer(example.text)
            for one in telltale.mentions(match)
        }
        assert set(mentions_in([example.text])) == every


def test_no_more_is_remembered_as_a_log_goes_on(monkeypatch):
    monkeypatch.setattr(search, "MAX_REMEMBERED", 100)
    searching = search.Search(TELLTALES)
    list(searching.new_mentions("".join(f"saved /usr/share/{number}/a.pt\n" for number in range(5000))))
    assert 0 < max(map(len, searching._seen.values())) < 1000
