#!/usr/bin/env bash
# Runs a script that needs our Python module and the peers, which are installed on first use.
# PEERS may name the folder of another environment.
set -euo pipefail

cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/../.."
peers=$(tools/build/environment.sh "${PEERS:-tools/bench}")
tools/bazel build --noshow_progress //tools/python

# The module, with the part of it that is built.
module=$(mktemp -d)
trap 'rm -rf "$module"' EXIT
cp -rL tools/python/stillgraph bazel-bin/tools/python/stillgraph "$module"
export PYTHONPATH=$module:tools/bench:examples STILLGRAPH_MODELS=$peers.models ORT_DISABLE_TELEMETRY=1
"$peers/bin/python" -B "$@"
