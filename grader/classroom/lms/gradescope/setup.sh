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

# Ubuntu 22.04's python3.11 is a release candidate, without two functions that PyTorch looks up.
"$environment/bin/python" - <<'PYTHON'
import pathlib, sys, sysconfig
if not hasattr(sys, "get_int_max_str_digits"):
    packages = pathlib.Path(sysconfig.get_path("purelib"))
    stand_in = pathlib.Path("package/grader/classroom/lms/gradescope/int_digits.py")
    (packages / "mindthepad_int_digits.py").write_text(stand_in.read_text())
    (packages / "mindthepad_int_digits.pth").write_text("import mindthepad_int_digits\n")
PYTHON

# The CPU build of PyTorch is gigabytes smaller.
index=(--index-url https://download.pytorch.org/whl/cpu)
if [[ "$("$environment/bin/pip" config list)" =~ index-url|find-links|no-index ]]; then
  index=()
fi
"$environment/bin/pip" install --no-cache-dir "${index[@]}" "$(grep '^torch' requirements.txt)"
"$environment/bin/pip" install --no-cache-dir --requirement requirements.txt

# A fault shows now, when the image is built, and not as a class of zeros.
PYTHONPATH=package "$environment/bin/python" -P -c '
import grader.classroom.lms.gradescope.autograder, torch
torch.optim.SGD([torch.zeros(1, requires_grad=True)])'
