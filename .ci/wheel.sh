#!/usr/bin/env bash
# Build the wheel, install it alone in a new environment, and use it far from the checkout.
set -euo pipefail
work="$(mktemp -d)"
trap 'rm -rf "$work"' EXIT

"${PYTHON:-python3}" -m venv "$work/venv"
"$work/venv/bin/pip" wheel -q --no-deps -w "$work" .
"$work/venv/bin/pip" install -q --no-compile "$work"/overread-*.whl
rm -rf build

cd "$work"
venv/bin/overread demo >/dev/null
venv/bin/overread sql escalated | grep admin_as_report >/dev/null
venv/bin/overread report >/dev/null
venv/bin/overread factcheck overread-demo/statements.jsonl --corpus overread-demo/abstracts.jsonl --model ollama/any --dry-run >/dev/null
if venv/bin/pip list 2>/dev/null | grep -iE '^(torch|ray|fastapi|uvicorn) '; then
    echo "the base install must not bring those" >&2
    exit 1
fi
echo "The wheel works."
