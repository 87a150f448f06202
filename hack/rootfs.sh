#!/usr/bin/env bash
# Lays out all that the image holds: the binary, its other names, its libraries and licences, and CA certificates.
#
#   rootfs.sh BINARY DIR
set -euo pipefail
binary=$1 root=$2

install -D --strip "$binary" "$root/assay"
# The Translator Test Harness's commands and folder, so that its CronJobs need only this image.
install -d "$root/usr/local/bin"
for name in test-harness{,-sweep,-cycle,-radiator}; do
  ln -sf /assay "$root/usr/local/bin/$name"
done
install -d -m 1777 "$root/app/test_results"
install -D -m 644 -t "$root/usr/share/doc/assay" "$(dirname "$0")"/../{LICENSE,NOTICE,src/results/chart/inter.LICENSE}
ldd "$binary" | grep -o '/[^ ]*' | while read -r library; do
  install -D "$library" "$root$library"
done

for bundle in /etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt; do
  if [[ -f $bundle ]]; then
    exec install -D -m 644 "$bundle" "$root/etc/ssl/certs/ca-certificates.crt"
  fi
done
echo "rootfs.sh: found no CA certificates; install the ca-certificates package" >&2
exit 1
