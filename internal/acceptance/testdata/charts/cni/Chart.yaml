apiVersion: v2
name: cni
version: 1.0.0
