apiVersion: v2
name: kube-router
description: kube-router as a cluster's pod network, and in place of kube-proxy.
version: 1.0.0
appVersion: v2.11.1
