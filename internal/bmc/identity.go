package bmc

import (
	"bytes"
	"path"
	"slices"
	"strings"

	"github.com/google/uuid"
)

// placeholders are UUIDs that firmware leaves on many machines alike.
var placeholders = []uuid.UUID{
	uuid.Nil,
	uuid.Max,
	uuid.MustParse("03000200-0400-0500-0006-000700080009"),
	uuid.MustParse("12345678-1234-5678-90ab-cddeefaabbcc"),
	uuid.MustParse("00010203-0405-0607-0809-0a0b0c0d0e0f"),
	// Dell's, for a board with no service tag.
	uuid.MustParse("4c4c4544-0000-2010-8020-80c04f202020"),
}

// Identity is equal for all the ways to name one machine. It is zero if nothing names one.
type Identity struct {
	uuid       uuid.UUID
	instanceID string
}

// UUIDIdentity is zero for a UUID that is malformed, or that many machines share.
func UUIDIdentity(text string) Identity {
	id, err := uuid.Parse(strings.TrimSpace(text))
	swapped := swapFields(id)
	switch {
	case err != nil || slices.Contains(placeholders, id) || slices.Contains(placeholders, swapped):
		return Identity{}
	case bytes.Compare(swapped[:], id[:]) < 0:
		return Identity{uuid: swapped}
	default:
		return Identity{uuid: id}
	}
}

// ProviderIdentity reads a Node's providerID, and is zero unless that is an EC2 instance's.
func ProviderIdentity(providerID string) Identity {
	if !strings.HasPrefix(providerID, "aws://") {
		return Identity{}
	}
	return Identity{instanceID: path.Base(providerID)}
}

// Identity returns that of the machine.
func (r Reading) Identity() Identity {
	if r.InstanceID != "" {
		return Identity{instanceID: r.InstanceID}
	}
	return UUIDIdentity(r.UUID)
}

// IsZero reports whether it names no machine.
func (i Identity) IsZero() bool { return i == Identity{} }

// IsOf reports whether it is that of a Node with these fields.
func (i Identity) IsOf(systemUUID, providerID string) bool {
	return !i.IsZero() && (i == UUIDIdentity(systemUUID) || i == ProviderIdentity(providerID))
}

func isAmong(text string, expected []string) bool {
	id := UUIDIdentity(text)
	return slices.ContainsFunc(expected, func(other string) bool { return id.IsOf(other, "") })
}

// swapFields changes the byte order of the first three fields, which SMBIOS left open until version 2.6.
func swapFields(id uuid.UUID) uuid.UUID {
	slices.Reverse(id[0:4])
	slices.Reverse(id[4:6])
	slices.Reverse(id[6:8])
	return id
}

// decodeGUID reads an IPMI GUID. The specification reverses all its bytes, but most devices send
// SMBIOS's order and some RFC 4122's. Those two have the same Identity.
func decodeGUID(guid [16]byte, expected []string) string {
	smbios, reversed := swapFields(guid), uuid.UUID(guid)
	slices.Reverse(reversed[:])
	switch {
	case isAmong(smbios.String(), expected):
		return smbios.String()
	case isAmong(reversed.String(), expected), reversed.Variant() == uuid.RFC4122 && smbios.Variant() != uuid.RFC4122:
		return reversed.String()
	default:
		return smbios.String()
	}
}

// CleanUUID keeps any other text that a device puts in a UUID's place out of statuses and logs.
func CleanUUID(text string) string {
	id, err := uuid.Parse(strings.TrimSpace(text))
	if err != nil {
		return ""
	}
	return id.String()
}
