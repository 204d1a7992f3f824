variable "gitlab_secret" {
  type      = string
  ephemeral = true
}

resource "slipway_kuboard" "ui" {
  cluster      = { kubeconfig_path = "~/.kube/config", context = "prod" }
  endpoint     = "https://kuboard.example.com"
  etcd_members = 3

  storage {
    class_name = "fast"
  }

  gitlab_login {
    root_user        = "ann"
    base_url         = "https://gitlab.example.com"
    application_id   = "7c10882aa4"
    client_secret_wo = var.gitlab_secret
  }
  secrets_wo_version = 1
}
