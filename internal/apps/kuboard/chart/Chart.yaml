apiVersion: v2
name: kuboard
description: The Kuboard dashboard and its etcd, as Slipway installs them.
version: 1.0.0
appVersion: v3
