package incluster

import (
	"cmp"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/slipway/terraform-provider-slipway/internal/apps"
	"github.com/slipway/terraform-provider-slipway/internal/provider/check"
	"github.com/slipway/terraform-provider-slipway/internal/provider/field"
)

const (
	defaultVolumePath = "/var/lib/slipway-volumes"
	defaultVolumeSize = "5Gi"
)

// etcdStorageModel holds the attributes of a resource that has an etcd in pods.
type etcdStorageModel struct {
	EtcdMembers int64        `tfsdk:"etcd_members"`
	Storage     storageModel `tfsdk:"storage"`
}

type storageModel struct {
	ClassName  string   `tfsdk:"class_name"`
	LocalNodes []string `tfsdk:"local_nodes"`
	LocalPath  string   `tfsdk:"local_path"`
	Size       string   `tfsdk:"size"`
	ReuseData  bool     `tfsdk:"reuse_data"`
}

func etcdMembersAttribute() schema.Attribute {
	return field.Int("1 or 3. It cannot change. Default: 3 with three `local_nodes`, and otherwise 1.",
		int64validator.OneOf(1, 3))
}

var checkSize = check.String(func(text string) error {
	if size, err := resource.ParseQuantity(text); err != nil || size.Value() < 1<<20 {
		return fmt.Errorf("%q is not a size such as 5Gi", text)
	}
	return nil
})

func storageBlock() schema.SingleNestedBlock {
	return schema.SingleNestedBlock{
		MarkdownDescription: "Where the data is kept, which cannot change. Default: " +
			"the cluster's default StorageClass.",
		Attributes: map[string]schema.Attribute{
			"class_name": field.String("A StorageClass.", check.DNSName,
				stringvalidator.ConflictsWith(path.MatchRelative().AtParent().AtName("local_nodes"))),
			"local_nodes": field.ListOf("One to three nodes, on whose own disks Slipway makes the volumes. "+
				"etcd's members take them in turn; any other volume is on the first.", check.Word,
				listvalidator.SizeBetween(1, 3), listvalidator.UniqueValues()),
			"local_path": field.String("The folder on those nodes. Default: `"+defaultVolumePath+"`.", check.Folder,
				stringvalidator.AlsoRequires(path.MatchRelative().AtParent().AtName("local_nodes"))),
			"reuse_data": field.Bool("Start on the data of an earlier installation whose Secret is gone, " +
				"under new keys. Default: that is refused."),
			"size": field.String(
				"The size of each volume, which a local one does not enforce. Default: `"+defaultVolumeSize+"`.",
				checkSize),
		},
	}
}

func (m etcdStorageModel) storage(image string) apps.Storage {
	members := 1
	if len(m.Storage.LocalNodes) == 3 {
		members = 3
	}
	return apps.Storage{
		Image:     image,
		Members:   cmp.Or(int(m.EtcdMembers), members),
		Class:     m.Storage.ClassName,
		Nodes:     m.Storage.LocalNodes,
		Path:      cmp.Or(m.Storage.LocalPath, defaultVolumePath),
		Size:      cmp.Or(m.Storage.Size, defaultVolumeSize),
		ReuseData: m.Storage.ReuseData,
	}
}

// checkLocalPath refuses a folder that the system empties. For a resource that exists, it only warns.
func (m etcdStorageModel) checkLocalPath(exists bool, diags *diag.Diagnostics) {
	check.DataFolder(path.Root("storage").AtName("local_path"), m.Storage.LocalPath, exists, diags)
}
