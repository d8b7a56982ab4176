package v1alpha1

// Role is what a pod does for other pods' failovers. That of an operator is the API group of the kinds whose pods it creates.
type Role string

// The roles of the storage's controllers.
const (
	RoleAttacher  Role = "attacher"
	RoleCSIAddons Role = "csi-addons"
)

// Describe names the role in a sentence.
func (r Role) Describe() string {
	switch r {
	case RoleAttacher:
		return "a CSI driver's controller"
	case RoleCSIAddons:
		return "the controller of csi-addons"
	default:
		return "the operator of " + string(r)
	}
}
