"""Small archives in the place of NCCL's source."""

import io
import tarfile


def left_in(cache):
    return [path.name for path in cache.glob("*") if path.suffix not in (".lock", ".failed")]


def archive(folder, minor=29, patch=1, makefile="$(error a rule is missing)"):
    files = {
        "makefiles/version.mk": f"NCCL_MAJOR := 2\nNCCL_MINOR := {minor}\nNCCL_PATCH := {patch}\n",
        "src/Makefile": makefile,
    }
    with tarfile.open(folder / "source.tar.gz", "w:gz") as tar:
        for name, text in files.items():
            entry = tarfile.TarInfo(f"nccl/{name}")
            entry.size = len(text)
            tar.addfile(entry, io.BytesIO(text.encode()))
    return folder / "source.tar.gz"
