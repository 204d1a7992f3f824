variable "database_password" {
  type      = string
  ephemeral = true
}

resource "slipway_helm_release" "app" {
  cluster   = { kubeconfig_path = "~/.kube/config", context = "prod" } # or another resource's ref
  name      = "app"
  namespace = "app"
  chart     = "oci://registry.example.com/charts/app"
  version   = "1.4.0"

  values                   = [yamlencode({ replicas = 2 })]
  secret_values_wo         = [yamlencode({ database = { password = var.database_password } })]
  secret_values_wo_version = 1

  ignore {
    kind   = "Deployment"
    fields = ["spec.template.spec.containers[app].image"]
  }
}
