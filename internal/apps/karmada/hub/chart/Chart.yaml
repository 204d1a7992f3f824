apiVersion: v2
name: karmada
description: A Karmada control plane as Slipway installs it, one stage in each release.
version: 1.0.0
