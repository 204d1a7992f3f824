apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources:
- resources: [secrets]
  providers:
  - secretbox:
      keys:
      - {name: first, secret: KEY} # from: head -c 32 /dev/urandom | base64
  - identity: {}
