# This chart has only been rendered with these values. It has never run on a cluster of Slipway's.
resource "slipway_helm_release" "cni" {
  cluster    = slipway_node_pool.workers.ref
  name       = "cilium"
  namespace  = "kube-system"
  repository = "https://helm.cilium.io"
  chart      = "cilium"
  version    = "1.20.6"
  values = [yamlencode({
    kubeProxyReplacement = true
    k8sServiceHost       = "127.0.0.1"
    k8sServicePort       = 6444
    ipam                 = { mode = "kubernetes" }
  })]
}
