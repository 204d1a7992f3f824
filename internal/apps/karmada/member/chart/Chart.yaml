apiVersion: v2
name: karmada-member
description: What joins a cluster to Karmada. The agents are a release; Slipway writes the other parts itself.
version: 1.0.0
