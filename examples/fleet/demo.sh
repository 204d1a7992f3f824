#!/bin/sh
# Run by `make demo-fleet`: four lab hosts become the hub and the members in main.tf.
set -eu
cd "$(dirname "$0")"
lab=../../bin/lab

say() { printf '\n== %s\n' "$*"; }
karmada() { $lab run -- kubectl --kubeconfig karmada.kubeconfig "$@"; }

say "Booting four hosts"
$lab up 4
# State left from hosts that are gone would describe clusters that have lost all their data.
$lab exec h1 -- test -d /var/lib/slipway </dev/null || rm -f terraform.tfstate terraform.tfstate.backup

say "terraform apply"
$lab run -- terraform init -input=false >/dev/null
began=$(date +%s)
SLIPWAY_PROGRESS_LOG=${SLIPWAY_PROGRESS_LOG:-apply.log} $lab run -- terraform apply -input=false -auto-approve
echo "That took $(($(date +%s) - began)) s. Each step is in examples/fleet/apply.log."
(umask 077 && $lab run -- terraform output -raw kubeconfig >karmada.kubeconfig)

say "The members"
karmada get clusters

for member in push pull tunnel; do
	say "The Deployment in $member, read through Karmada's proxy"
	karmada --server "https://10.77.0.11:32443/apis/cluster.karmada.io/v1alpha1/clusters/$member/proxy" -n hello get deployments
done

say "terraform plan"
$lab run -- terraform plan -input=false -detailed-exitcode

cat <<'TEXT'

Freeze the tunnel's agent, and see the plan name it while Karmada says READY:
  bin/lab exec h4 -- pkill -STOP proxy-agent
  bin/lab run -- terraform -chdir=examples/fleet plan
Clean up:
  bin/lab down
TEXT
