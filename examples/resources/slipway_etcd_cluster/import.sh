#!/bin/sh
# The ID is any one member, as [PROFILE/]ADDRESS[:PORT].
terraform import slipway_etcd_cluster.main 10.77.0.11
