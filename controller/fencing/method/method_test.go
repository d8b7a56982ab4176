package method_test

import (
	"testing"

	"github.com/unmoor-io/unmoor/controller/fencing/method"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types/cluster"
)

func entries(t *testing.T, text string) settings.Fencing {
	t.Helper()
	cfg := settings.Suppose(cluster.StoredSettings{}, settings.File{settings.NameDriverFencing: text})
	if len(cfg.Problems) > 0 {
		t.Fatal(cfg.Problems)
	}
	return cfg.Fencing
}

func TestTheFirstSourceThatAppliesGivesTheMethod(t *testing.T) {
	unknown := cluster.Mount{Volume: cluster.Volume{Driver: "Other.IO", Handle: "1"}}
	block := cluster.Mount{Volume: cluster.Volume{Driver: "driver.longhorn.io", Handle: "1", Profile: "Longhorn block"}}
	share := cluster.Mount{Volume: cluster.Volume{
		Driver: "driver.longhorn.io", Handle: "1", Profile: "Longhorn share", SharedFileSystem: true,
	}}
	attachless, inline, unread, deleted := unknown, unknown, unknown, unknown
	deleted.Class.Deleted = true
	attachless.SkipsAttach, inline.Handle, unread.Class.Unknown = true, "", true

	for _, c := range []struct {
		mount               cluster.Mount
		annotation, entries string
		method              settings.Method
		source              method.Source
		override            method.Override
	}{
		{unknown, "", "", settings.NodeOff, method.Default, ""},
		{unknown, "", "*=detach", settings.Detach, method.WildcardEntry, ""},
		{unknown, "", "*=detach, other.io=none", settings.None, method.DriverEntry, ""},
		{unknown, "network-fence", "other.io=none", settings.NetworkFence, method.StorageClass, ""},
		{unknown, `"Node Off"`, "other.io=none", settings.NodeOff, method.StorageClass, ""},
		{unknown, "ipmi", "other.io=none", settings.NodeOff, method.StorageClass, method.InvalidAnnotation},
		{unread, "none", "other.io=none", settings.NodeOff, method.StorageClass, method.UnreadAnnotation},

		{deleted, "node-off", "other.io=detach", settings.NodeOff, method.StorageClass, ""},
		{deleted, "detach", "other.io=none", settings.Detach, method.StorageClass, ""},
		{deleted, "ipmi", "other.io=none", settings.NodeOff, method.StorageClass, method.InvalidAnnotation},
		{deleted, "None", "other.io=detach", settings.Detach, method.DriverEntry, ""},

		{block, "", "", settings.NodeOff, method.Profile, ""},
		{block, "", "*=detach", settings.NodeOff, method.Profile, ""},
		{share, "", "*=none", settings.NodeOff, method.Profile, ""},
		{block, "", "driver.longhorn.io=detach", settings.Detach, method.DriverEntry, ""},
		{share, "", "driver.longhorn.io=none", settings.None, method.DriverEntry, ""},

		{share, "", "driver.longhorn.io=detach", settings.NodeOff, method.DriverEntry, method.SharedFileSystem},
		{share, "detach", "", settings.NodeOff, method.StorageClass, method.SharedFileSystem},
		{attachless, "detach", "", settings.NodeOff, method.StorageClass, method.NoAttachment},
		{inline, "", "*=detach", settings.NodeOff, method.WildcardEntry, method.NoAttachment},
	} {
		c.mount.Class.Fencing = c.annotation
		want := method.Choice{Method: c.method, Source: c.source, Override: c.override}
		if got := method.For(c.mount, entries(t, c.entries)); got != want {
			t.Errorf("%+v with %q: got %v, want %v", c.mount, c.entries, got, want)
		}
	}
}
