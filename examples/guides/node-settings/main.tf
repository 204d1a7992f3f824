variable "cluster" {
  description = "The ref of a slipway_control_plane."
}

resource "slipway_node_pool" "storage" {
  cluster = var.cluster
  name    = "storage"
  nodes = {
    h4 = { address = "10.77.0.14" }
    h5 = { address = "10.77.0.15" }
  }

  node_labels = {
    h4 = { "topology.kubernetes.io/zone" = "a" }
    h5 = { "topology.kubernetes.io/zone" = "b" }
  }

  host {
    packages = ["nfs-common", "open-iscsi"]
    modules  = ["dm_crypt", "iscsi_tcp"]
    sysctls  = { "vm.max_map_count" = "262144" }

    file {
      path    = "/etc/multipath.conf"
      content = <<-END
        blacklist {
          devnode "^sd[a-z0-9]+"
        }
      END
    }
  }

  containerd {
    extra_config = <<-END
      [plugins."io.containerd.cri.v1.runtime".containerd.runtimes.runsc]
      runtime_type = "io.containerd.runsc.v1"
    END
  }
}
