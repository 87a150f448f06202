# shellcheck shell=bash
# Installs what the tests, the benchmarks and the demo need. Source it, then call a have_* function:
# each installs what is missing if it can, and otherwise fails with the reason in $missing.

TOOLS=${ASSAY_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/assay/tools}
KUBERNETES=1.34.3
export CLUSTER_TOOLS=$TOOLS/cluster-$KUBERNETES
POSTGRES_TOOLS=$TOOLS/postgres-17
# PostgreSQL refuses to run as root, and nobody else can read root's home.
((EUID)) || POSTGRES_TOOLS=/opt/assay/postgres-17
export PATH=$CLUSTER_TOOLS/bin:$TOOLS/clients/bin:$TOOLS/checkers/bin:$TOOLS/argocd/bin:$PATH
missing=

lacks() {
  # shellcheck disable=SC2034 # the caller reads it
  missing=$1
  return 1
}

on_path() {
  local program
  for program; do command -v "$program" >/dev/null || return 1; done
}

from_conda_forge() { # PREFIX PACKAGE...
  local prefix=$1 installer
  shift
  [[ ! -e $prefix/installed ]] || return 0
  installer=$(command -v micromamba || command -v mamba || command -v conda) ||
    lacks "it needs micromamba, mamba or conda to install $*" || return
  echo "Installing $* in $prefix"
  rm -rf "$prefix"
  "$installer" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@" ||
    lacks "could not install $*" || return
  touch "$prefix/installed"
}

from_pypi() { # PREFIX PACKAGE...
  local prefix=$1
  shift
  [[ ! -e $prefix/installed ]] || return 0
  on_path python3 || lacks "it needs python3 to install $*" || return
  echo "Installing $* in $prefix"
  { python3 -m venv --clear "$prefix" && "$prefix/bin/pip" install --quiet "$@"; } ||
    lacks "could not install $*" || return
  touch "$prefix/installed"
}

from_debian() { # PACKAGE...
  ((EUID == 0)) && on_path apt-get || lacks "it needs these packages: $*" || return
  echo "Installing $*"
  { apt-get update -qq &&
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@" >/dev/null; } ||
    lacks "could not install $*"
}

have_clients() {
  on_path helm kubectl shellcheck ||
    from_conda_forge "$TOOLS/clients" kubernetes-helm "kubernetes-client=$KUBERNETES" shellcheck
}

# For the alert rules, the Lua, the workflows and the Compose file.
have_checkers() {
  from_conda_forge "$TOOLS/checkers" lua-language-server actionlint docker-compose || return
  on_path promtool || unpack_promtool || lacks "it needs promtool"
}

# Debian's Prometheus and Pushgateway. They are only unpacked, since installing would start them.
have_prometheus() {
  PATH=$TOOLS/prometheus/usr/bin:$PATH
  on_path prometheus prometheus-pushgateway || (
    mkdir -p "$TOOLS/prometheus" && cd "$TOOLS/prometheus" && on_path apt-get || exit
    ((EUID != 0)) || apt-get update -qq
    apt-get download -qq prometheus prometheus-pushgateway || exit
    for package in *.deb; do dpkg-deb --extract "$package" . || exit; done
  ) || lacks "it needs prometheus and prometheus-pushgateway"
}

# Only unpacked: before Debian 13 it is in the package of the server, which installing would start.
unpack_promtool() (
  cd "$TOOLS/checkers" && on_path apt-get || exit
  ((EUID != 0)) || apt-get update -qq
  { apt-get download -qq promtool 2>/dev/null || apt-get download -qq prometheus; } &&
    dpkg-deb --fsys-tarfile prom*.deb | tar -x --strip-components 2 ./usr/bin/promtool
)

have_argocd() {
  on_path argocd || from_conda_forge "$TOOLS/argocd" argocd-cli
}

have_python() {
  on_path python3 || from_debian python3
}

have_python_checkers() {
  from_conda_forge "$TOOLS/python-checkers" ruff mypy
}

have_postgres() {
  from_conda_forge "$POSTGRES_TOOLS" postgresql=17
}

have_browser() {
  on_path chromium chromedriver || from_debian chromium chromium-driver
}

# Everything for `cluster.sh up --node`.
have_cluster() {
  [[ $(uname) == Linux ]] && ((EUID == 0)) || lacks "it needs root on Linux" || return
  unshare --net --mount --pid --fork true 2>/dev/null || lacks "it needs to create namespaces" || return
  have_clients || return
  from_conda_forge "$CLUSTER_TOOLS" kubernetes-{server,node,client}="$KUBERNETES" etcd cni-plugins runc coredns || return
  on_path containerd ctr iptables ip busybox socat openssl pgrep ||
    from_debian containerd iptables iproute2 busybox-static socat openssl procps ca-certificates
}

# Builds a test or a benchmark, and prints its path: there is no network where the cluster is.
executable() { # NAME CARGO_ARGUMENT...
  cargo "${@:2}" "$1" --locked --no-run --message-format json |
    sed -n "s|.*\"executable\":\"\([^\"]*/$1-[0-9a-f]*\)\".*|\1|p"
}

# Starts a cluster of this process's own with the image in it. `hack/cluster.sh down` removes it.
start_cluster() { # ARCHIVE
  export CLUSTER_STATE=${CLUSTER_STATE:-${TMPDIR:-/tmp}/assay-cluster-$$}
  hack/cluster.sh up --node && hack/cluster.sh load-image "$1" >/dev/null
}
