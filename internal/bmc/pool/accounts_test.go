package pool_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/unmoor-io/unmoor/internal/bmc"
	"github.com/unmoor-io/unmoor/internal/bmc/pool"
)

func TestAWrongPasswordReachesFewBMCs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var accounts pool.Accounts
		// round has ten logins try to begin together, and ends those that may with the outcome.
		round := func(when, endpoint, secret string, want int, outcome bmc.Cause) {
			t.Helper()
			address, err := bmc.ParseEndpoint(endpoint)
			if err != nil {
				t.Fatal(err)
			}
			got := 0
			for range 10 {
				if ended, allowed := accounts.TryLogin(address, secret); allowed {
					got++
					defer ended(outcome)
				}
			}
			if got != want {
				t.Errorf("%s: %d logins began, want %d", when, got, want)
			}
		}
		const aBMC = "ipmi://bmc.example"
		round("at first", aBMC, "shared", 2, bmc.Unreachable)
		round("after no answer", aBMC, "shared", 2, bmc.Unauthorized)
		round("with another Secret", aBMC, "other", 2, "")
		round("on a platform", "vsphere://vcenter.example", "shared", 10, "")
		time.Sleep(bmc.RefusalPause - time.Second)
		round("during the pause", aBMC, "shared", 0, "")
		time.Sleep(time.Second)
		round("after the pause", aBMC, "shared", 1, bmc.Unauthorized)
		round("after one more refusal", aBMC, "shared", 0, "")
		accounts.SecretChanged("shared")
		round("with a new password", aBMC, "shared", 2, "")
		round("once it has worked", aBMC, "shared", 10, bmc.Unauthorized)
		round("once it has stopped working", aBMC, "shared", 0, "")
	})
}
