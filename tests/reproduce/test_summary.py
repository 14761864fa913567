"""summary.md is pasted in public."""

import pytest
import yaml

FILLER = "[rank0]: step 7 | loss 2.31\n" * 50_000
# What gives each word away is far from the error, and from both ends of the log.
REPORT = f"""{FILLER}$ torchrun --nproc_per_node=2 /home/quince/train.py
falcon-17:4121:4121 [0] NCCL INFO Bootstrap : Using eth0:10.44.3.17<0>
WANDB_API_KEY=marmalade-kite SLURM_JOB_NAME=module
{FILLER}[rank1]: Traceback (most recent call last):
[rank1]:   File "train.py", line 9, in <module>
[rank1]: ModuleNotFoundError: No module named 'quince_utils' for marmalade-kite at FALCON-17
"""


@pytest.mark.job
def test_it_holds_nothing_that_any_line_of_the_report_shows_to_be_private(faultbox, tmp_path):
    outcome = faultbox(
        "reproduce", "-", "--out=out", "--runtime=process", "--backend=gloo", "--no-shrink", input=REPORT
    )
    assert outcome.code == 0, outcome.out + outcome.err
    summary = (tmp_path / "out/summary.md").read_text()
    assert "No module named 'user-1_utils' for secret-1 at host-1" in summary
    assert [word for word in ("quince", "falcon", "marmalade") if word in summary.lower()] == []
    assert yaml.safe_load(summary.split("```")[1].removeprefix("yaml"))["job"]["backend"] == "gloo"
    assert "type: hide-module" in summary
    assert "marmalade" not in outcome.out
