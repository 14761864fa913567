# shellcheck shell=bash
# Install faultbox as a stranger would, into the given environment outside the checkout, and use it there.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
bin=$1/bin
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"

"$checkout/.venv/bin/python" -m build --outdir dist "$checkout" >/dev/null
"$bin/pip" install --quiet dist/*.whl
"$bin/faultbox" init
"$bin/faultbox" run scenarios/*.yaml scenarios/reports scenarios/recovery/resume.yaml --runtime namespaces
echo "OSError: [Errno 28] No space left on device" | "$bin/faultbox" reproduce - --runtime namespaces --no-shrink
# The Dockerfiles and the stand-in's source must have come along too.
"$bin/faultbox" build --tag faultbox:from-wheel >/dev/null
FAULTBOX_IMAGE=faultbox:from-wheel XDG_CACHE_HOME=$folder/cache \
    "$bin/faultbox" run scenarios/invalid-ordinal.yaml --runtime docker --python "$checkout/.venv/bin/python"
docker rmi faultbox:from-wheel >/dev/null

rm -r scenarios
"$bin/pip" install --quiet --force-reinstall --no-deps "git+file://$checkout"
"$bin/faultbox" init
"$bin/faultbox" run scenarios/*.yaml --runtime namespaces

# The manual's line for a machine that only reads evidence.
light=$(grep -m1 '^uv tool install' "$checkout/docs/installing.md")
(cd "$checkout" && PATH=$checkout/.venv/bin:$PATH UV_TOOL_DIR=$folder/light UV_TOOL_BIN_DIR=$folder/bin sh -c "$light")
megabytes=$(du -sm light | cut -f1)
echo "Without torch, faultbox takes $megabytes MB."
[ "$megabytes" -lt 110 ]
bin/faultbox replay "$checkout/tests/fixtures/bundles/on-nccl" | tail -n 1
bin/faultbox rules test
echo "OSError: [Errno 28] No space left on device" | { bin/faultbox diagnose - || [ $? -eq 1 ]; } | grep disk-full
{ bin/faultbox run scenarios/healthy.yaml 2>&1 || [ $? -eq 2 ]; } | grep 'jobs need torch'
