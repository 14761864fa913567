"""Write a tokenizer and a data set where torchtitan's debug model looks for them. Its releases on PyPI have neither."""

import json
import random
from pathlib import Path

from tokenizers import Tokenizer, models, pre_tokenizers

ASSETS = Path("tests/assets")
SPECIAL = {"bos_token": "<start>", "eos_token": "<end>"}
WORDS = [f"word{number}" for number in range(100)]

for folder in ("tokenizer", "c4_test"):
    (ASSETS / folder).mkdir(parents=True, exist_ok=True)

tokenizer = Tokenizer(models.WordLevel({word: number for number, word in enumerate([*SPECIAL.values(), *WORDS])}))
tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
tokenizer.save(str(ASSETS / "tokenizer/tokenizer.json"))
(ASSETS / "tokenizer/tokenizer_config.json").write_text(json.dumps(SPECIAL))

dice = random.Random(0)
documents = [{"text": " ".join(WORDS[dice.randrange(80) :][:20])} for _ in range(200)]
(ASSETS / "c4_test/data.json").write_text("\n".join(map(json.dumps, documents)))
