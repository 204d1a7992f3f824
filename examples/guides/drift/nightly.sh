#!/bin/sh
status=0
terraform plan -input=false -lock=false -detailed-exitcode -var require_health=true || status=$?
case $status in
0) echo "No drift." ;;
2) echo "There is drift, or a change that has not been applied." >&2 ;;
*) echo "The plan failed, or the cluster is not healthy." >&2 ;;
esac
exit "$status"
