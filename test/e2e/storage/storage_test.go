package storage

import (
	"errors"
	"fmt"
	"os"
	"testing"
)

func TestDetach(t *testing.T) {
	for revokes, want := range map[bool]struct {
		late              error
		refused, overlaps int
	}{
		true:  {late: ErrRefused, refused: 1},
		false: {overlaps: 1},
	} {
		t.Run(fmt.Sprint("revokes=", revokes), func(t *testing.T) {
			// t.TempDir's name can be too long for a socket.
			root, err := os.MkdirTemp("", "")
			if err != nil {
				t.Fatal(err)
			}
			defer os.RemoveAll(root)
			s := NewServer(root)
			defer s.Stop()
			s.SetRevokes("data", revokes)
			write := func(node string) error { return Write(Dir(root, "data", node)) }

			if write("old") == nil {
				t.Error("a write was accepted before any attach")
			}
			err = errors.Join(
				s.Attach("data", "old"), s.Attach("data", "old"), write("old"),
				s.Detach("data", "old"), s.Detach("data", "old"),
				s.Attach("data", "new"), write("new"),
			)
			if err != nil {
				t.Fatal(err)
			}
			if err := write("old"); !errors.Is(err, want.late) {
				t.Errorf("the detached node's write gave %v, want %v", err, want.late)
			}

			history := s.History("data")
			if len(history.Refused) != want.refused || len(history.Writes.Overlaps()) != want.overlaps {
				t.Errorf("accepted: %s; refused: %s; want %+v", history.Writes, history.Refused, want)
			}
			var calls string
			for _, call := range history.Calls {
				calls += fmt.Sprintf("%s %s;", call.Operation, call.Node)
			}
			if want := "attach old;detach old;attach new;"; calls != want {
				t.Errorf("got calls %q, want %q", calls, want)
			}
		})
	}
}
