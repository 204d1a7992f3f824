//go:build acceptance && full

package acceptance

import (
	"fmt"
	"testing"
)

// membersFromCSV finds the name's column by the end of its heading, since a byte order mark may come first.
const membersFromCSV = requiredProviders + `
locals { rows = csvdecode(file("hosts.csv")) }
resource "slipway_etcd_cluster" "main" {
  name = "prod"
  version = "3.6.17"
  members = { for row in local.rows : one([for key, cell in row : cell if endswith(key, "name")]) => row }
  deletion_protection = false
}
output "address" { value = slipway_etcd_cluster.main.ref.hosts.h8.address }
`

func TestFullHostsFromCSV(t *testing.T) {
	at := address(useHosts(t, "h8")[0])
	clean := fmt.Sprintf("name,address\nh8,%s\n", at)
	exported := fmt.Sprintf("\ufeffname, address ,port,internal_address,host_key,maintenance\r\n"+
		" h8 , %s ,,,,FALSE\r\n,,,,,\r\n", at)
	w := newWorkspace(t, hcl(membersFromCSV))

	t.Run("a wrong cell is refused by its name", func(t *testing.T) {
		w.put(t, "hosts.csv", fmt.Sprintf("name,address,port\nh8,%s,ssh\n", at))
		w.expectFailure(t, "plan", `port of h8: "ssh" is not a port`)
		w.put(t, "hosts.csv", "name,address\nh8,\n")
		w.expectFailure(t, "plan", `members["h8"]`, "address is required")
	})

	w.put(t, "hosts.csv", exported)
	w.apply(t)
	contains(t, w.must(t, "output", "address"), fmt.Sprintf("%q", at))
	contains(t, on(t, "h8", "etcdctl member list"), ", h8, https://"+at+":2380")

	t.Run("either spelling gives an empty plan", func(t *testing.T) {
		w.expectEmptyPlan(t)
		w.put(t, "hosts.csv", clean)
		w.expectEmptyPlan(t)
	})
	t.Run("so does an import", func(t *testing.T) {
		w.put(t, "hosts.csv", exported)
		w.must(t, "state", "rm", "slipway_etcd_cluster.main")
		w.must(t, "import", "slipway_etcd_cluster.main", at)
		w.expectEmptyPlan(t)
	})
}
