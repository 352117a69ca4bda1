#!/usr/bin/env bash
# Gradescope runs this once, as root, to build the image.
set -euo pipefail
cd "$(dirname "$0")"
environment="${MINDTHEPAD_VENV:-/opt/mindthepad}"

python=python3
if ! python3 -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))'; then
  python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' || python=python3.11
  apt-get update
  DEBIAN_FRONTEND=noninteractive apt-get install -y "$python-venv"
fi
"$python" -m venv "$environment"

# The CPU build of PyTorch is gigabytes smaller.
index=(--index-url https://download.pytorch.org/whl/cpu)
if [[ "$("$environment/bin/pip" config list)" =~ index-url|find-links|no-index ]]; then
  index=()
fi
"$environment/bin/pip" install --no-cache-dir "${index[@]}" "$(grep '^torch' requirements.txt)"
"$environment/bin/pip" install --no-cache-dir --requirement requirements.txt
