package watchdog

import (
	"slices"
	"strings"
)

// virtualProducts are parts of the vendor's and product's names that hypervisors put in DMI.
var virtualProducts = []string{
	"QEMU", "KVM", "VMware", "VirtualBox", "Virtual Machine", "Xen", "Parallels", "OpenStack", "KubeVirt", "Google Compute Engine",
}

// isVirtual asks several sources, because only x86 has a processor flag for it.
func (m machine) isVirtual() bool {
	read := func(name string) string { return contents(string(m), name) }
	product := read("sys/class/dmi/id/sys_vendor") + read("sys/class/dmi/id/product_name")
	return slices.Contains(strings.Fields(read("proc/cpuinfo")), "hypervisor") ||
		read("sys/hypervisor/type") != "" ||
		read("sys/firmware/devicetree/base/hypervisor/compatible") != "" ||
		strings.Contains(read("sys/firmware/devicetree/base/compatible"), "dummy-virt") ||
		biosSaysVirtual(read("sys/firmware/dmi/entries/0-0/raw")) ||
		slices.ContainsFunc(virtualProducts, func(name string) bool { return strings.Contains(product, name) })
}

// biosSaysVirtual reads the second extension byte of the characteristics in SMBIOS's structure 0.
func biosSaysVirtual(structure string) bool {
	const lengthOffset, flagsOffset, virtualFlag = 1, 0x13, 1 << 4
	return len(structure) > flagsOffset && structure[lengthOffset] > flagsOffset && structure[flagsOffset]&virtualFlag != 0
}
