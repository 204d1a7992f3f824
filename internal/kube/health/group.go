package health

import "github.com/slipway/terraform-provider-slipway/internal/converge"

// group is the items that share a key.
type group[Key comparable, Item any] struct {
	key   Key
	items []Item
}

// groupBy keeps the order of the items, and orders the groups by their first.
func groupBy[Key comparable, Item any](items []Item, keyOf func(Item) Key) []group[Key, Item] {
	var groups []group[Key, Item]
	index := map[Key]int{}
	for _, item := range items {
		key := keyOf(item)
		if _, seen := index[key]; !seen {
			index[key] = len(groups)
			groups = append(groups, group[Key, Item]{key: key})
		}
		groups[index[key]].items = append(groups[index[key]].items, item)
	}
	return groups
}

// names lists a name for each item, without repeats.
func names[Item any](items []Item, nameOf func(Item) string) string {
	var list []string
	for _, same := range groupBy(items, nameOf) {
		list = append(list, same.key)
	}
	return converge.ListNames(list)
}
