resource "slipway_helm_release" "metrics_server" {
  cluster    = slipway_node_pool.general.ref
  name       = "metrics-server"
  namespace  = "kube-system"
  repository = "https://kubernetes-sigs.github.io/metrics-server"
  chart      = "metrics-server"
  version    = "3.13.0"
  values     = [yamlencode({ image = { tag = "v0.8.1" } })]
}

# The default StorageClass. A volume is a folder on one node, and is lost with that node.
resource "slipway_helm_release" "storage" {
  cluster   = slipway_node_pool.general.ref
  name      = "local-path"
  namespace = "local-path"
  chart     = "oci://ghcr.io/rancher/local-path-provisioner/charts/local-path-provisioner"
  version   = "0.0.37"
  values    = [yamlencode({ storageClass = { defaultClass = true }, helperImage = { tag = "1.37" } })]
}

resource "slipway_helm_release" "metallb" {
  cluster    = slipway_node_pool.general.ref
  name       = "metallb"
  namespace  = "metallb"
  repository = "https://metallb.github.io/metallb"
  chart      = "metallb"
  version    = "0.16.2"
  values     = [yamlencode({ frrk8s = { enabled = false } })] # That is only for BGP.
}

# Services of the type LoadBalancer get these addresses, which must be free in the nodes' network.
resource "slipway_manifests" "addresses" {
  cluster   = slipway_helm_release.metallb.ref
  name      = "addresses"
  namespace = "metallb"
  content = [<<-YAML
    apiVersion: metallb.io/v1beta1
    kind: IPAddressPool
    metadata: {name: main}
    spec: {addresses: [10.77.0.200-10.77.0.220]}
    ---
    apiVersion: metallb.io/v1beta1
    kind: L2Advertisement
    metadata: {name: main}
  YAML
  ]
}
