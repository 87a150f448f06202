#!/usr/bin/env bash
# Shows Assay on a throwaway cluster, against the simulator.
#
#   ONCE  if set, clean up and exit when the runs have ended
#   PORT  where to open the radiator (default: 8000)
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=hack/tools.sh
source hack/tools.sh

PORT=${PORT:-8000}
image=dist/assay-demo-image.tar
work=$(mktemp -d)
backend=
relays=()

say() { printf '\n==> %s\n' "$*"; }

clean_up() {
  ((${#relays[@]} == 0)) || kill "${relays[@]}" 2>/dev/null || true
  case $backend in
    node) hack/cluster.sh down ;;
    kind) kind delete cluster --name "assay-demo-$$" ;;
  esac
  rm -rf "$work"
}
trap clean_up EXIT

in_cluster() {
  if [[ $backend == node ]]; then hack/cluster.sh exec "$@"; else "$@"; fi
}

start_node() {
  have_cluster || return
  hack/image.sh dev "$image" || exit
  say "Starting a Kubernetes cluster"
  backend=node
  start_cluster "$image" && return
  hack/cluster.sh down
  lacks "it did not start"
}

start_kind() {
  on_path kind docker && docker info >/dev/null 2>&1 && have_clients || return
  hack/image.sh dev "$image" || exit
  say "Starting a kind cluster"
  backend=kind
  export KUBECONFIG=$work/kubeconfig
  kind create cluster --name "assay-demo-$$" --wait 2m &&
    kind load image-archive --name "assay-demo-$$" "$image"
}

install() {
  say "Installing the chart and the simulator"
  in_cluster kubectl apply -f examples/demo/simulator.yaml
  helm package charts/assay --destination "$work" >/dev/null
  in_cluster helm install assay "$work"/assay-*.tgz --namespace assay --values examples/demo/values.yaml \
    --set "config.radiator.publicUrl=http://localhost:$PORT" --wait --timeout 5m >/dev/null
  in_cluster kubectl --namespace assay rollout status deployment/sim --timeout 2m
}

# Prints the table each time that something other than an age changes, until all is reported.
follow() {
  local table shown='' now states deadline=$((SECONDS + 300))
  while ((SECONDS < deadline)); do
    states=$(in_cluster kubectl get assay \
      -o 'jsonpath={range .items[*]}{.status.conditions[?(@.type=="Reported")].status}.{end}')
    table=$(in_cluster kubectl get runcycles,testruns)
    now=$(awk '{$NF = ""; print}' <<<"$table")
    [[ $now == "$shown" ]] || printf '\n$ kubectl get runcycles,testruns\n%s\n' "$table"
    shown=$now
    [[ -n ${states//True./} ]] || return 0
    sleep 1
  done
  in_cluster kubectl get assay -o wide
  echo "demo.sh: the runs were not reported within five minutes" >&2
  return 1
}

relay_radiator() {
  if [[ $backend == kind ]]; then
    kubectl --namespace assay port-forward service/assay-radiator "$PORT:80" >/dev/null &
    relays+=($!)
    return
  fi
  # A Unix socket crosses from the cluster's network namespace to this one.
  local address
  address=$(in_cluster kubectl --namespace assay get service assay-radiator -o 'jsonpath={.spec.clusterIP}')
  hack/cluster.sh exec socat "UNIX-LISTEN:$work/radiator,fork" "TCP:$address:80" &
  relays+=($!)
  socat "TCP-LISTEN:$PORT,bind=127.0.0.1,reuseaddr,fork" "UNIX-CONNECT:$work/radiator" &
  relays+=($!)
}

if ! start_node && ! start_kind; then
  say "No cluster can start here ($missing, or else Docker and kind). Running the same demo in one process."
  finally=(--listen "127.0.0.1:$PORT")
  [[ -z ${ONCE:-} ]] || finally=(--once)
  cargo run --locked --quiet -- demo "${finally[@]}"
  exit
fi
install

say "Applying a RunCycle, and a TestRun that wants the same environment"
in_cluster kubectl apply -f examples/demo/runs.yaml
follow
in_cluster kubectl wait --for condition=Executed --all runcycles,testruns --timeout 0 >/dev/null

say "What Slack was told"
in_cluster kubectl get --raw /api/v1/namespaces/assay/services/sim:80/proxy/slack/messages |
  grep -o '"text":":[^\]*' | cut -d'"' -f4 | grep '\*' | grep -v '<http' | uniq

[[ -z ${ONCE:-} ]] || exit 0
relay_radiator
password=$(in_cluster kubectl --namespace assay get secret assay-credentials \
  -o 'go-template={{.data.RADIATOR_PASSWORD | base64decode}}')
say "The radiator is at http://localhost:$PORT (user assay, password $password)"
if [[ $backend == node ]]; then
  echo "For kubectl: CLUSTER_STATE=$CLUSTER_STATE CLUSTER_TOOLS=$CLUSTER_TOOLS hack/cluster.sh exec kubectl get assay"
else
  echo "For kubectl: KUBECONFIG=$KUBECONFIG kubectl get assay"
fi
echo "Ctrl-C removes the cluster."
wait "${relays[${#relays[@]} - 1]}"
