# The default image: a Python, and no torch. Nodes borrow the packages of the environment that runs faultbox,
# so the base needs only a python3 of the same minor version, and the C++ library that torch links against.
ARG BASE_IMAGE=python:3.11-slim
FROM ${BASE_IMAGE}

RUN python3 -c "import ctypes, venv; ctypes.CDLL('libstdc++.so.6')"

# For jobs that build an extension. Without one, only the scenarios that need a compiler are skipped.
ARG COMPILER=yes
RUN if [ "$COMPILER" = no ] || command -v cc >/dev/null; then \
        true; \
    elif command -v apt-get >/dev/null; then \
        apt-get update --quiet \
        && DEBIAN_FRONTEND=noninteractive apt-get install --quiet --yes --no-install-recommends gcc libc6-dev \
        && apt-get clean && rm -rf /var/lib/apt/lists/*; \
    elif command -v dnf >/dev/null; then \
        dnf install --assumeyes gcc glibc-devel && dnf clean all; \
    else \
        echo "The base has no C compiler, and neither apt-get nor dnf to install one."; false; \
    fi

# Slim images ship no bytecode, and every container would compile the standard library again.
RUN python3 -m compileall -q -x '/(tests?|site-packages)/' \
    "$(python3 -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')"
