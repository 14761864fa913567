"""From a module and a version in a report to what an installer must be asked for."""

import re

# Modules of training jobs whose package has another name. Under the module's own, the index has a stranger's or none.
_DISTRIBUTIONS = {
    "attr": "attrs",
    "bs4": "beautifulsoup4",
    "Crypto": "pycryptodome",
    "cv2": "opencv-python",
    "dateutil": "python-dateutil",
    "dotenv": "python-dotenv",
    "faiss": "faiss-cpu",
    "git": "GitPython",
    "grpc": "grpcio",
    "hydra": "hydra-core",
    "jwt": "PyJWT",
    "megatron": "megatron-core",
    "mmseg": "mmsegmentation",
    "nemo": "nemo-toolkit",
    "open_clip": "open-clip-torch",
    "OpenSSL": "pyOpenSSL",
    "paddle": "paddlepaddle",
    "PIL": "pillow",
    "pkg_resources": "setuptools",
    "skimage": "scikit-image",
    "sklearn": "scikit-learn",
    "swift": "ms-swift",
    "whisper": "openai-whisper",
    "yaml": "PyYAML",
    "zmq": "pyzmq",
}


def distribution_of(module: str) -> str:
    return _DISTRIBUTIONS.get(module, module)


def requirement(module: str, version: str) -> str:
    """A name and a version, which can only come from the index. It has no nightly, and no +cu121."""
    release = re.sub(r"(?:a0|\.?dev\d*)$", "", version.partition("+")[0])
    return f"{distribution_of(module).strip('_')}=={release}"
