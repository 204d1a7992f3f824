apiVersion: v2
name: etcd-backup
description: Snapshots of an etcd that Slipway runs in pods.
version: 1.0.0
