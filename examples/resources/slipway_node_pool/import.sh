#!/bin/sh
# The ID is any one worker, as [PROFILE/]ADDRESS[:PORT]. The cluster's API must answer: it names the others.
terraform import slipway_node_pool.batch 10.77.0.14
