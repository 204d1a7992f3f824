provider "slipway" {
  ssh {
    user             = "ops"
    private_key_path = "~/.ssh/id_ed25519"
  }

  # For hosts that have ssh_profile = "edge".
  ssh {
    name = "edge"
    user = "admin"

    bastion {
      address = "bastion.example.com"
    }
  }

  progress_log = "apply.log"
}
