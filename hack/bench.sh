#!/usr/bin/env bash
# Measures the release binary, installing the load testers that it is compared with.
#
#   bench.sh [ROW...]   only the rows whose names start like this, such as load or load/5mb (default: all)
#
# docs/performance.md has the rows, and the variables ASSAY_TEST_DATA and PEER.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=hack/tools.sh
source hack/tools.sh

offer() { # VARIABLE INSTALLER PROGRAM
  if "$2" "$TOOLS/$3" "$3"; then
    export "$1=$TOOLS/$3/bin/$3"
  else
    echo "NOT RUN: $3: $missing" >&2
  fi
}

measure() { # ROW
  # With the peer, the network has only a loopback of its own, where no database or cluster is.
  [[ $1 == acceptance* ]] || local -x PEER=
  case $1 in
    load*)
      offer K6 from_conda_forge k6
      offer LOCUST from_pypi locust
      "$bench" "$1"
      ;;
    radiator*) hack/postgres.sh "$bench" "$1" ;;
    operator*)
      have_cluster || { echo "NOT RUN: $1: $missing" >&2; return; }
      hack/image.sh release dist/assay-image.tar
      trap 'hack/cluster.sh down' EXIT
      start_cluster dist/assay-image.tar
      hack/cluster.sh exec "$bench" "$1"
      ;;
    *) "$bench" "$1" ;;
  esac
}

cargo build --locked --release
bench=$(executable assay bench --profile dev --bench)
(($#)) || set -- acceptance load golden program radiator operator
for row; do (measure "$row"); done
echo "The binary has $(wc -c <"${CARGO_TARGET_DIR:-target}/release/assay") bytes."
