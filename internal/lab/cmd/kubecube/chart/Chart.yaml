apiVersion: v2
name: kubecube
description: A stand-in for KubeCube's chart, with the values that Slipway sets and the habits that it must cope with.
version: 1.0.0
