package telemetry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sirupsen/logrus/hooks/test"
)

// The sleeps here are on synctest's clock, which moves only when all else is blocked.

// door is a guarded handler, and the cluster behind it.
type door struct {
	t       *testing.T
	handler http.Handler
	// allowed has the tokens that are known.
	allowed map[string]bool
	fault   error
	reviews int
}

func withDoor(t *testing.T, run func(*door)) {
	synctest.Test(t, func(t *testing.T) {
		d := &door{t: t, allowed: map[string]bool{"reader": true, "other": false}}
		log, _ := test.NewNullLogger()
		d.handler = RequireToken(NewAgentMetrics("v1").Handler(), func(_ context.Context, token, _ string) (bool, bool, error) {
			d.reviews++
			allowed, known := d.allowed[token]
			return known, allowed, d.fault
		}, log)
		run(d)
	})
}

func (d *door) knock(authorization string, wantStatus, wantReviews int) {
	d.t.Helper()
	request, response := httptest.NewRequest(http.MethodGet, MetricsPath, nil), httptest.NewRecorder()
	request.Header.Set("Authorization", authorization)
	d.reviews = 0
	d.handler.ServeHTTP(response, request)
	served := strings.Contains(response.Body.String(), "unmoor_build_info")
	if response.Code != wantStatus || d.reviews != wantReviews || served != (wantStatus == http.StatusOK) {
		d.t.Errorf("%q got %d after %d reviews (metrics served: %t), want %d after %d",
			authorization, response.Code, d.reviews, served, wantStatus, wantReviews)
	}
}

func TestOnlyAnAllowedTokenGetsMetrics(t *testing.T) {
	withDoor(t, func(d *door) {
		d.knock("bearer reader", http.StatusOK, 1)
		for _, notAToken := range []string{"", "Bearer", "Bearer  ", "Basic reader", "reader"} {
			d.knock(notAToken, http.StatusUnauthorized, 0)
		}
		d.knock("Bearer unknown", http.StatusUnauthorized, 1)
		d.knock("Bearer other", http.StatusForbidden, 1)
	})
}

func TestAnswersAreKeptOnlyBriefly(t *testing.T) {
	withDoor(t, func(d *door) {
		d.knock("Bearer reader", http.StatusOK, 1)
		d.knock("Bearer other", http.StatusForbidden, 1)
		d.allowed = map[string]bool{"reader": false, "other": true}
		d.knock("Bearer other", http.StatusForbidden, 0)
		time.Sleep(refusalLife + time.Second)
		d.knock("Bearer other", http.StatusOK, 1)
		d.knock("Bearer reader", http.StatusOK, 0)
		time.Sleep(grantLife - refusalLife)
		d.knock("Bearer reader", http.StatusForbidden, 1)
	})
}

func TestAFailedReviewLetsNobodyInAndIsNotKept(t *testing.T) {
	withDoor(t, func(d *door) {
		d.knock("Bearer reader", http.StatusOK, 1)
		time.Sleep(grantLife)
		d.fault = errors.New("no answer")
		d.knock("Bearer reader", http.StatusServiceUnavailable, 1)
		d.fault = nil
		d.knock("Bearer reader", http.StatusOK, 1)
	})
}

func TestManyBadTokensCostFewReviewsAndLockNoReaderOut(t *testing.T) {
	withDoor(t, func(d *door) {
		d.knock("Bearer reader", http.StatusOK, 1)
		time.Sleep(grantLife)
		for i := range reviewBurst {
			d.knock(fmt.Sprint("Bearer ", i), http.StatusUnauthorized, 1)
		}
		d.knock("Bearer another", http.StatusTooManyRequests, 0)
		d.knock("Bearer reader", http.StatusOK, 1)
	})
}
