#!/bin/sh
# The ID is any one control-plane host, as [PROFILE/]ADDRESS[:PORT].
terraform import slipway_control_plane.main 10.77.0.11
