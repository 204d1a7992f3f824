#!/bin/sh
# Run by `make demo`: five lab hosts become the cluster in main.tf.
set -eu
cd "$(dirname "$0")"
lab=../../bin/lab

say() { printf '\n== %s\n' "$*"; }
kubectl() { $lab exec h1 -- kubectl --kubeconfig /etc/kubernetes/admin.conf "$@"; }

say "Booting five hosts"
$lab up 5
# State left from hosts that are gone would describe a cluster that has lost all its data.
$lab exec h1 -- test -d /var/lib/slipway </dev/null || rm -f terraform.tfstate terraform.tfstate.backup

say "terraform apply"
$lab run -- terraform init -input=false >/dev/null
began=$(date +%s)
SLIPWAY_PROGRESS_LOG=${SLIPWAY_PROGRESS_LOG:-apply.log} $lab run -- terraform apply -input=false -auto-approve
echo "That took $(($(date +%s) - began)) s. Each step is in examples/ha-cluster/apply.log."

say "The nodes"
kubectl wait --for=condition=Ready node/h1 node/h2 node/h3 node/h4 node/h5 </dev/null >/dev/null
kubectl get nodes </dev/null

say "A pod on h5 calls a pod on h4 through a Service"
kubectl delete --ignore-not-found pod/client </dev/null >/dev/null
kubectl apply -f - <hello.yaml >/dev/null
kubectl wait --timeout=3m --for=jsonpath='{.status.phase}'=Succeeded pod/client </dev/null >/dev/null
kubectl logs client </dev/null

say "terraform plan"
$lab run -- terraform plan -input=false -detailed-exitcode

cat <<'TEXT'

Look around:
  bin/lab exec h1 -- kubectl --kubeconfig /etc/kubernetes/admin.conf get pods -A
Break something, and see the plan name it:
  bin/lab exec h2 -- rm /etc/etcd.env
  bin/lab run -- terraform -chdir=examples/ha-cluster plan
Clean up:
  bin/lab down
TEXT
