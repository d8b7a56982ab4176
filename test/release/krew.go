package release

import (
	"bytes"
	"crypto/sha256"
	"fmt"
)

// krewName is the manifest's name, which Krew wants to be the plugin's.
const krewName = program + ".yaml"

const krewHead = `apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: unmoor
spec:
  version: v%s
  homepage: https://github.com/unmoor-io/unmoor
  shortDescription: See why pods on a dead node are not moving
  description: |
    The commands of unmoor, which moves stateful pods off dead nodes with their volumes.
    Check beforehand which workloads would fail over, ask why a pod is held, change the
    settings, and read the timeline of past outages.
  caveats: |
    "check" and "plan" work on any cluster. The rest need unmoor installed there.
  platforms:
`

const krewPlatform = `  - selector:
      matchLabels:
        os: %s
        arch: %s
    uri: https://github.com/unmoor-io/unmoor/releases/download/%s/%s
    sha256: %x
    bin: unmoor
`

// krewManifest lists the platforms' archives, which are in the same order.
func (s Source) krewManifest(version fmt.Stringer, platforms []Platform, archives []file) file {
	var manifest bytes.Buffer
	fmt.Fprintf(&manifest, krewHead, version)
	for i, platform := range platforms {
		fmt.Fprintf(&manifest, krewPlatform, platform.OS, platform.Arch, s.Version, archives[i].name, sha256.Sum256(archives[i].content))
	}
	return file{name: krewName, content: manifest.Bytes()}
}
