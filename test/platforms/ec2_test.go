package platforms_test

import (
	"errors"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/unmoor-io/unmoor/internal/bmc"
	"github.com/unmoor-io/unmoor/test/cluster/binaries"
	"github.com/unmoor-io/unmoor/test/platforms"
)

const unknownInstance = "i-0123456789abcdef0"

type region struct {
	*platforms.EC2
	*client
	before map[string]int
}

func (r region) launch(like platforms.Instance, states ...platforms.State) string {
	ids, err := r.Launch(r.t.Context(), like, 1)
	must(r.t, err)
	for _, state := range states {
		must(r.t, r.Switch(r.t.Context(), ids[0], state))
	}
	return ids[0]
}

// asked counts only this test's requests.
func (r region) asked(operation string) int { return r.Requests()[operation] - r.before[operation] }

func (r region) replaces(pattern, with string) {
	r.SetTamper(platforms.Tamper{Answer: func(xml string) string { return regexp.MustCompile(pattern).ReplaceAllString(xml, with) }})
}

func (r region) refuses(action, code string) {
	r.SetTamper(platforms.Tamper{Request: func(parameters url.Values) string {
		return map[string]string{action: code}[parameters.Get("Action")]
	}})
}

// The cases share one moto, which takes seconds to start.
func TestEC2(t *testing.T) {
	moto, err := platforms.StartEC2(t.Context(), "127.0.0.1:0", os.Stderr)
	if errors.Is(err, binaries.ErrNoMoto) {
		t.Skip(err)
	}
	must(t, err)
	t.Cleanup(func() { must(t, moto.Close()) })
	must(t, moto.RedirectProcess())
	for name, run := range map[string]func(*testing.T, region){
		"lists every page":                    listsEveryPage,
		"stops and starts":                    stopsAndStarts,
		"is off only if it cannot run on":     isOffOnlyIfItCannotRunOn,
		"is not off by an outdated answer":    isNotOffByAnOutdatedAnswer,
		"is not stopped if that would harm":   isNotStoppedIfThatWouldHarm,
		"names a refusal, and does not retry": namesARefusal,
		"is asked for many instances at once": isAskedForManyAtOnce,
	} {
		t.Run(name, func(t *testing.T) {
			moto.SetTamper(platforms.Tamper{})
			run(t, region{moto, newClient(t, platforms.EC2Address, nil), moto.Requests()})
		})
	}
}

func listsEveryPage(t *testing.T, r region) {
	plain := platforms.Instance{}
	running, terminated, stopped := r.launch(plain), r.launch(plain, platforms.Terminated), r.launch(plain, platforms.Stopped)
	r.SetTamper(platforms.Tamper{Request: func(parameters url.Values) string {
		parameters.Set("MaxResults", "1")
		return ""
	}})
	// This is the manager's own identity, from its environment.
	r.config.Username, r.config.Password = "", ""
	listed, err := r.list()
	must(t, err)
	same(t, "the list", []bmc.Reading{listed[running], listed[terminated], listed[stopped]},
		[]bmc.Reading{{InstanceID: running, Power: bmc.On}, {}, {InstanceID: stopped, Power: bmc.Unknown}})
	if r.asked("DescribeInstances") < 2 {
		t.Error("the list had only one page")
	}
}

func stopsAndStarts(t *testing.T, r region) {
	stops := make(chan url.Values, 10)
	r.SetTamper(platforms.Tamper{Request: func(parameters url.Values) string {
		if parameters.Get("Action") == "StopInstances" && parameters.Get("DryRun") != "true" {
			stops <- parameters
		}
		return ""
	}})
	r.switchesOffAndOn(r.launch(platforms.Instance{}), r.OnChange)
	if len(stops) != 1 {
		t.Fatalf("got %d stops, want 1", len(stops))
	}
	stop := <-stops
	same(t, "Force and SkipOsShutdown", []string{stop.Get("Force"), stop.Get("SkipOsShutdown")}, []string{"true", "true"})
	same(t, "requests for the type", r.asked("DescribeInstanceTypes"), 1)
}

func isOffOnlyIfItCannotRunOn(t *testing.T, r region) {
	must(t, r.reads(r.launch(platforms.Instance{Hibernation: true}, platforms.Terminated), bmc.Off))
	must(t, r.reads(r.launch(platforms.Instance{Hibernation: true}, platforms.Suspended), bmc.Unknown))
	fails(t, r.reads(unknownInstance, bmc.Unknown), bmc.MachineNotFound, "no such instance")
	stopped := r.launch(platforms.Instance{}, platforms.Stopped)
	must(t, r.reads(stopped, bmc.Off))
	for _, c := range []struct {
		moto, ec2 string
		want      bmc.Power
	}{
		{"Client.UserInitiatedShutdown", "Client.UserInitiatedHibernate", bmc.Unknown},
		{"Client.UserInitiatedShutdown", "Server.SpotInstanceShutdown", bmc.Unknown},
		{">stopped<", ">stopping<", bmc.PoweringOff},
		{">stopped<", ">shutting-down<", bmc.PoweringOff},
		{">stopped<", ">pending<", bmc.PoweringOn},
	} {
		r.replaces(c.moto, c.ec2)
		must(t, r.reads(stopped, c.want))
	}
}

func isNotOffByAnOutdatedAnswer(t *testing.T, r region) {
	id := r.launch(platforms.Instance{})
	must(t, r.reads(id, bmc.On))
	must(t, r.Switch(t.Context(), id, platforms.Stopped))
	r.replaces(`<launchTime>\d{4}`, "<launchTime>2020")
	must(t, r.reads(id, bmc.Unknown))
	r.SetTamper(platforms.Tamper{})
	must(t, r.reads(id, bmc.Off))
}

func isNotStoppedIfThatWouldHarm(t *testing.T, r region) {
	for saying, like := range map[string]platforms.Instance{
		"instance store": {Type: "m5d.large"}, "hibernate": {Hibernation: true}, "Spot": {Spot: true},
	} {
		id := r.launch(like)
		fails(t, r.open(id).Check(t.Context()), bmc.CannotPowerOff, saying)
		fails(t, r.open(id).PowerOff(t.Context()), bmc.CannotPowerOff, saying)
	}
	r.refuses("DescribeInstanceTypes", "Unavailable")
	fails(t, r.open(r.launch(platforms.Instance{Type: "c5.large"})).PowerOff(t.Context()), bmc.DeviceError, "DescribeInstanceTypes")
	same(t, "stops", r.asked("StopInstances"), 0)
}

func namesARefusal(t *testing.T, r region) {
	id := r.launch(platforms.Instance{})
	r.refuses("DescribeInstances", "RequestLimitExceeded")
	fails(t, r.reads(id, bmc.Unknown), bmc.DeviceError, "RequestLimitExceeded")
	same(t, "reads", r.asked("DescribeInstances"), 1)
	r.refuses("StopInstances", "RequestLimitExceeded")
	fails(t, r.open(id).PowerOff(t.Context()), bmc.DeviceError, "RequestLimitExceeded")
	same(t, "stops", r.asked("StopInstances"), 1)
	r.refuses("StopInstances", "UnauthorizedOperation")
	fails(t, r.open(id).Check(t.Context()), bmc.CannotPowerOff, "ec2:StopInstances")
	r.refuses("DescribeInstances", "AuthFailure")
	_, err := r.list()
	fails(t, err, bmc.Unauthorized, "refused the credentials")
}

func isAskedForManyAtOnce(t *testing.T, r region) {
	ids, err := r.Launch(t.Context(), platforms.Instance{}, 20)
	must(t, err)
	want := slices.Repeat([]string{"On"}, len(ids))
	// Unknown IDs fill a second filter, and cost moto nothing.
	for _, a := range "0123456789abcde" {
		for _, b := range "0123456789abcde" {
			ids = append(ids, strings.Replace(unknownInstance, "01", string(a)+string(b), 1))
			want = append(want, "MachineNotFound")
		}
	}
	r.SetTamper(platforms.Tamper{Request: func(parameters url.Values) string {
		return map[bool]string{true: "FilterLimitExceeded"}[parameters.Has("Filter.1.Value.201")]
	}})
	same(t, "the reads", r.readAtOnce(ids...), want)
	if got := r.asked("DescribeInstances"); got > 5 {
		t.Errorf("%d reads took %d requests", len(ids), got)
	}
}
