package remounting

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/reason"
)

func TestARequestIsServedOnce(t *testing.T) {
	const recent = "2030-03-01T12:30:00Z"
	stripped := func(w *world) {
		*w.volume().Claim.Remount = cluster.RemountRequest{Text: future, Written: now.Add(-2 * time.Minute)}
	}
	acceptedWhileStarting := func(w *world) {
		run := w.Pod.Run
		w.Pod.Run = nil
		w.accept()
		w.Pod.Run = run
	}
	for name, c := range map[string]struct {
		edits []edit
		// claim and pod are what is said about each.
		claim, pod reason.Reason
	}{
		"no request":                  {nil, "", ""},
		"a time after the start":      {[]edit{requested(recent)}, reason.RemountAccepted, reason.RemountRequested},
		"a future time":               {[]edit{requested(future)}, reason.RemountAccepted, reason.RemountRequested},
		"the time of the start":       {[]edit{requested("2030-03-01T12:00:00Z")}, reason.NothingToRemount, ""},
		"a new leader":                {[]edit{requested(future), accepted}, "", reason.RemountRequested},
		"the replacement":             {[]edit{requested(future), accepted, replaced}, "", ""},
		"the same time, spelled anew": {[]edit{requested(future), accepted, replaced, requested("2099-01-01 01:00+01:00")}, "", ""},
		"another time": {
			[]edit{requested(future), accepted, replaced, requested("2098-01-01T00:00:00Z")}, reason.RemountAccepted, reason.RemountRequested,
		},
		"a roll back": {
			[]edit{requested(future), accepted, replaced, requested("2098-01-01T00:00:00Z"), accepted, requested(future)}, "", "",
		},
		"a receipt that was removed":  {[]edit{requested(future), accepted, replaced, stripped}, reason.NothingToRemount, ""},
		"a pod that was starting":     {[]edit{requested(future), acceptedWhileStarting}, "", ""},
		"a request that is withdrawn": {[]edit{requested(future), accepted, func(w *world) { w.volume().Claim.Remount = nil }}, "", ""},
		"a claim that is not mounted": {
			[]edit{requested(future), func(w *world) { w.Pod.Claims[0].Mounted = false }}, reason.NothingToRemount, "",
		},
		"no time":            {[]edit{requested("now")}, reason.RemountTimeUnreadable, ""},
		"the setting is off": {[]edit{requested(future), set(settings.NameRemount, "off")}, reason.RemountDisabled, ""},
		"a pause":            {[]edit{requested(future), set(settings.NamePaused, "on")}, "", reason.Paused},
		"a dry run":          {[]edit{requested(future), set(settings.NameDryRun, "on")}, "", reason.DryRun},
		"an invalid setting": {[]edit{requested(future), set(settings.NamePaused, "maybe")}, "", reason.InvalidSetting},
	} {
		w := newWorld(c.edits...)
		claim, pod := w.accept(), w.decide()
		if claim.Reason != c.claim || (claim.Receipt != nil) != (c.claim == reason.RemountAccepted || c.claim == reason.NothingToRemount) {
			t.Errorf("%s: the claim's decision is %+v, want %q", name, claim, c.claim)
		}
		if pod.Reason != c.pod || pod.Delete != (c.pod == reason.RemountRequested) {
			t.Errorf("%s: the pod's decision is %+v, want %q", name, pod, c.pod)
		}
	}
}

func TestNoPodIsDeletedBeforeTheReceiptIsStored(t *testing.T) {
	if d := newWorld(requested(future)).decide(); !reflect.ValueOf(d).IsZero() {
		t.Errorf("the decision is %+v", d)
	}
}

func TestTimesAreReadAsPeopleTypeThem(t *testing.T) {
	base := time.Date(2030, time.March, 1, 9, 5, 0, 0, time.UTC)
	for want, texts := range map[time.Time][]string{
		base: {
			"2030-03-01T09:05:00Z", ` "2030-03-01t09:05:00z" `, "'2030-03-01  09:05:00'", "2030-03-01T09:05", "2030-03-01 9:05 UTC",
			"2030-03-01T14:35:00+05:30", "2030-03-01T01:05:00-0800", "2030-03-01 10:05:00+01", "2030-03-01 10:05:00 +0100 CET",
			"Fri Mar  1 09:05:00 UTC 2030", "Fri, 01 Mar 2030 10:05:00 +0100", "1898586300\n", "@1898586300", "1898586300000",
		},
		base.Add(250 * time.Millisecond): {
			"2030-03-01T09:05:00.25Z", "2030-03-01T09:05:00,250000000+00:00",
			"1898586300.25", "1898586300250", "1898586300250000", "1898586300250000000",
		},
	} {
		for _, text := range texts {
			if got, err := parseTime(text); err != nil || !got.Equal(want) {
				t.Errorf("%q is read as %s, with the error %v", text, got, err)
			}
		}
	}
	for text, cause := range map[string]string{
		` "" `:                         "it is empty",
		"true":                         "neither a date and time",
		"$(date +%s)":                  "neither a date and time",
		"2030-03-01":                   "neither a date and time",
		"Fri Mar  1 09:05:00 CST 2030": "numeric offset",
		"1":                            "this has 1",
		"20300301090500":               "this has 14",
		"2030-02-30T09:05:00Z":         "day out of range",
		"2030-03-01T25:05:00Z":         "hour out of range",
		"9999-12-31T23:59:59-01:00":    "year out of range",
	} {
		if d := newWorld(requested(text)).accept(); d.Reason != reason.RemountTimeUnreadable || !strings.Contains(d.Message, cause) {
			t.Errorf("%q gives %+v, want %q", text, d.Verdict, cause)
		}
	}
}
