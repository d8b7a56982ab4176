package bmc

import (
	"cmp"
	"context"
	"net/http"
	"slices"
)

// readingPrivileges are those that are known to switch nothing. The last is Lenovo's.
var readingPrivileges = []string{"Login", "ConfigureSelf", "ReadOnly"}

type redfishAccount struct {
	UserName, RoleID string
	Links            struct{ Role redfishLink }
	// An iLO goes by privileges of its own, which a role only approximates.
	Oem struct {
		Hpe, Hp struct {
			Privileges struct{ VirtualPowerAndResetPriv *bool }
		}
	}
}

func (s *redfishSession) Check(ctx context.Context) error {
	if s.last != nil && !s.withInfo(ctx, s.last.Actions.Reset).allows("ForceOff") {
		return Fail(CannotPowerOff, "The system does not offer the reset type ForceOff. Update the device's firmware, or use ipmi://.")
	}
	if account, found := s.ownAccount(ctx); found && s.isReadOnly(ctx, account) {
		return Fail(CannotPowerOff, "The account may not switch the power. Give it the role Operator, or the right to reset the system.")
	}
	return nil
}

// ownAccount finds nothing for a directory's account, or on a device that hides its accounts.
func (s *redfishSession) ownAccount(ctx context.Context) (_ redfishAccount, found bool) {
	var service struct{ Accounts redfishLink }
	if link := s.root.AccountService.Path; link == "" || s.getOnce(ctx, link, &service) != nil || service.Accounts.Path == "" {
		return redfishAccount{}, false
	}
	// A list that cannot be read has no members.
	paths, _ := members(ctx, s.getOnce, service.Accounts.Path)
	for _, path := range paths {
		var account redfishAccount
		switch err := s.getOnce(ctx, path, &account); {
		case err == nil && account.UserName == s.username:
			return account, true
		case err != nil && httpStatus(err) != http.StatusForbidden:
			// A row of 401s could count as failed logins.
			return redfishAccount{}, false
		}
	}
	return redfishAccount{}, false
}

// isReadOnly says no if in doubt, since a yes takes the fence away.
func (s *redfishSession) isReadOnly(ctx context.Context, account redfishAccount) bool {
	oem := account.Oem
	if mayReset := cmp.Or(oem.Hpe.Privileges.VirtualPowerAndResetPriv, oem.Hp.Privileges.VirtualPowerAndResetPriv); mayReset != nil {
		return !*mayReset
	}
	if account.RoleID == "ReadOnly" {
		return true
	}
	var role struct{ AssignedPrivileges, OemPrivileges []string }
	if link := account.Links.Role.Path; link == "" || s.getOnce(ctx, link, &role) != nil || len(role.AssignedPrivileges) == 0 {
		return false
	}
	mightSwitch := func(privilege string) bool { return !slices.Contains(readingPrivileges, privilege) }
	return !slices.ContainsFunc(slices.Concat(role.AssignedPrivileges, role.OemPrivileges), mightSwitch)
}
