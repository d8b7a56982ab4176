package bmctest

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"

	"github.com/unmoor-io/unmoor/internal/bmc"
)

type object = map[string]any

func link(path string) object { return object{"@odata.id": path} }

func serve(body object) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		// This fails only if the client has left.
		_ = json.NewEncoder(w).Encode(body)
	}
}

// admit counts a request, and holds it while the device hangs.
func (r *Redfish) admit(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		// The server notices that a client has left only once the body is read.
		body, err := io.ReadAll(request.Body)
		request.Body = io.NopCloser(bytes.NewReader(body))
		r.mu.Lock()
		r.requests++
		resumed := r.resumed
		r.mu.Unlock()
		if resumed != nil {
			select {
			case <-resumed:
			case <-request.Context().Done():
			}
		}
		if err == nil && request.Context().Err() == nil {
			next.ServeHTTP(w, request)
		}
	}
}

func (r *Redfish) authorized(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		r.mu.Lock()
		stray := r.strays > 0
		r.strays = max(0, r.strays-1)
		r.mu.Unlock()
		if username, password, _ := request.BasicAuth(); stray || username != r.Username || password != r.Password {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		next(w, request)
	}
}

func (r *Redfish) serveSystem(w http.ResponseWriter, request *http.Request) {
	r.mu.Lock()
	system := object{
		"@odata.id":    systemPath,
		"@odata.type":  "#ComputerSystem.v1_20_0.ComputerSystem",
		"UUID":         r.uuid,
		"PowerState":   r.power,
		"BootProgress": object{"LastState": r.stage},
		"Actions": object{"#ComputerSystem.Reset": object{
			"target":                            resetPath,
			"ResetType@Redfish.AllowableValues": []string{"On", "ForceOff", "GracefulShutdown", "ForceRestart", "PowerCycle"},
		}},
	}
	r.mu.Unlock()
	serve(system)(w, request)
}

func (r *Redfish) serveAccount(w http.ResponseWriter, request *http.Request) {
	account := object{"UserName": r.Username, "RoleId": "Operator"}
	r.mu.Lock()
	if r.readOnly {
		account["RoleId"] = "ReadOnly"
	}
	r.mu.Unlock()
	serve(account)(w, request)
}

func (r *Redfish) serveReset(w http.ResponseWriter, request *http.Request) {
	var command struct{ ResetType string }
	if err := json.NewDecoder(request.Body).Decode(&command); err != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	r.mu.Lock()
	r.commands = append(r.commands, command.ResetType)
	handle := r.onCommand
	r.mu.Unlock()
	if handle == nil {
		handle = r.switchAtOnce
	}
	w.WriteHeader(handle(command.ResetType))
}

func (r *Redfish) switchAtOnce(resetType string) int {
	switch resetType {
	case "ForceOff", "GracefulShutdown":
		r.SetPower(bmc.Off)
	case "On", "ForceRestart", "PowerCycle":
		r.SetPower(bmc.On)
	default:
		return http.StatusBadRequest
	}
	return http.StatusNoContent
}
