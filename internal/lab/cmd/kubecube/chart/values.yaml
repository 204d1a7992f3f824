global:
  nodeIP: ""
  hub: {registry: docker.io, project: kubecube}
  componentsEnable: {kubecube: "true", warden: "true", audit: "true", frontend: "true"}
  dependencesEnable: {hnc: "true"}
  certs: {mode: auto}
kubecube: {env: {jwtSecret: 56F0D8DB90241C6E}}
warden: {containers: {warden: {args: {cluster: pivot-cluster, inMemberCluster: false}, env: {JWTSecret: 56F0D8DB90241C6E}}}}
