#!/usr/bin/env bash
# Runs the tests, tier by tier, installing what each needs.
#
#   test.sh [TIER...]   lint, unit, postgres, python, metrics, data, browser, cluster, package (default: all of these), soak
#
#   ASSAY_TEST_DATA     a folder of real suites and answers; see docs/development.md
#   FILTER              run only the cluster tests whose names contain this
#   CI                  if set, a tier that this machine cannot run is a failure
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=hack/tools.sh
source hack/tools.sh

not_run=()
skip() { not_run+=("$1: $2"); }

lint() {
  cargo fmt --check
  cargo clippy --locked --all-targets -- -D warnings
  lint_python
  have_clients || { skip "shellcheck and helm lint" "$missing"; return; }
  shellcheck hack/*.sh examples/*/*.sh .ci/run
  helm lint --strict charts/assay
  hack/manifests.sh --check
  have_checkers || { skip "alert rules, Lua and workflows" "$missing"; return; }
  promtool check rules config/alerts/rules.yaml
  promtool test rules config/alerts/tests.yaml
  lua-language-server --check config/argocd --checklevel Hint --logpath "$TOOLS/checkers/logs"
  actionlint .github/workflows/*.yaml
  POSTGRES_PASSWORD=a RADIATOR_PASSWORD=b RADIATOR_SESSION_SECRET=c RADIATOR_TOKEN=d \
    docker-compose --env-file .env.example config --quiet
}

lint_python() {
  have_python_checkers || { skip "ruff and mypy" "$missing"; return; }
  local PATH=$TOOLS/python-checkers/bin:$PATH file
  ruff check --no-cache src examples
  ruff format --no-cache --check src examples
  # Each is a program of its own.
  find src examples -name '*.py' | while read -r file; do
    mypy --strict --ignore-missing-imports --cache-dir "$TOOLS/python-checkers/cache" "$file"
  done
}

unit() {
  cargo test --locked
}

python() {
  have_python || { skip python "$missing"; return; }
  cargo test --locked --test local -- --ignored python::
}

# The radiator's tests again, each on a database of its own.
postgres() {
  have_postgres || { skip postgres "$missing"; return; }
  hack/postgres.sh cargo test --locked --test local -- --include-ignored --skip real_data:: radiator::
}

metrics() {
  have_prometheus || { skip metrics "$missing"; return; }
  cargo test --locked --test local -- --ignored prometheus::
}

data() {
  [[ -n ${ASSAY_TEST_DATA:-} ]] || { skip data "ASSAY_TEST_DATA is not set"; return; }
  cargo test --locked --lib --test local -- --ignored real_data::
}

browser() {
  have_browser || { skip browser "$missing"; return; }
  cargo test --locked --test local -- --ignored browser::
}

cluster() {
  { have_cluster && have_argocd; } || { skip cluster "$missing"; return; }
  local options=(--ignored --test-threads 4) binary
  [[ -n ${ASSAY_TEST_DATA:-} ]] || options+=(--skip real_data::)
  (($#)) || set -- --skip soak:: ${FILTER:+"$FILTER"}
  binary=$(executable cluster test --test)
  hack/image.sh dev dist/assay-test-image.tar
  trap 'hack/cluster.sh down' EXIT
  start_cluster dist/assay-test-image.tar
  hack/cluster.sh exec "$binary" "${options[@]}" "$@" || {
    hack/cluster.sh exec kubectl get assay,pods --all-namespaces -o wide
    hack/cluster.sh exec kubectl logs --namespace assay deployment/assay --tail 200
    exit 1
  }
}

# What `cargo package` leaves out, a user's build does not have.
package() (
  local target work
  target=$(realpath "${CARGO_TARGET_DIR:-target}") work=$(mktemp -d)
  trap 'rm -rf "$work"' EXIT
  cargo package --locked --no-verify --allow-dirty --target-dir "$work"
  cd "$work"
  tar -xf package/assay-*.crate
  cargo install --locked --debug --path assay-* --root . --target-dir "$target"
  rm -r assay-*
  bin/assay demo --once
)

soak() {
  cluster soak:: --nocapture
}

(($#)) || set -- lint unit postgres python metrics data browser cluster package
for tier; do
  echo "==> $tier"
  case $tier in
    lint | unit | postgres | python | metrics | data | browser | cluster | package | soak) "$tier" ;;
    *) echo "test.sh: there is no tier $tier" >&2; exit 2 ;;
  esac
done

if ((${#not_run[@]})); then
  printf 'NOT RUN: %s\n' "${not_run[@]}"
  [[ -z ${CI:-} ]] || exit 1
fi
echo "Everything that ran passed."
