package cache

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/unmoor-io/unmoor/types/cluster"
)

type thing struct {
	cluster.Meta
	tags []string
}

var byTag, byTagBucketed = Index{Name: "tag"}, Index{Name: "tag", Bucketed: true}

func newSink() sink[thing] {
	tags := func(t *thing) []string { return t.tags }
	w := New(&Set{}, Source[*corev1.PodList](nil), Resource[*corev1.Pod, thing]{
		Example: &corev1.Pod{}, Same: SameButForVersion[thing], Indexes: Indexes[thing]{byTag: tags, byTagBucketed: tags},
	})
	return sink[thing]{w, func(object any) *thing { return object.(*thing) }}
}

func TestHandlersSeeEachChangeOnceTheCacheHasIt(t *testing.T) {
	s := newSink()
	version := func(name, version string, tags ...string) *thing {
		return &thing{cluster.Meta{Name: name, ResourceVersion: version}, tags}
	}
	describe := func(side *thing) string {
		if side == nil {
			return "none"
		}
		return side.Name + side.ResourceVersion
	}
	var seen []string
	s.OnChange(func(c Change[thing]) {
		if s.Get(c.Either().Name) != c.New || !s.filled.Load() || s.announced.Load() == c.Initial {
			t.Errorf("the cache is out of step with %+v", c)
		}
		seen = append(seen, fmt.Sprint(describe(c.Old), " ", describe(c.New), " ", c.Initial))
	})

	_ = s.Replace([]any{version("a", "1"), version("b", "1"), version("c", "1")}, "")
	_ = s.Update(version("a", "2"))
	_ = s.Update(version("a", "3", "x"))
	_ = s.Add(version("d", "4"))
	_ = s.Delete(version("d", "5"))
	_ = s.Replace([]any{version("a", "6", "y"), version("c", "1"), version("e", "7")}, "")

	want := []string{
		"none a1 true", "none b1 true", "none c1 true",
		"a2 a3 false", "none d4 false", "d5 none false",
		"b1 none false", "a3 a6 false", "none e7 false",
	}
	if diff := cmp.Diff(want, seen); diff != "" {
		t.Error(diff)
	}
}

func TestLookUpsAgreeWithAPlainMap(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 2))
	namespaces, tags := []string{"", "shop", "bank"}, []string{"x", "y", "z"}
	s, model := newSink(), map[string]*thing{}
	random := func() *thing {
		object := &thing{Meta: cluster.Meta{Namespace: namespaces[dice.IntN(3)], Name: fmt.Sprint(dice.IntN(3))}}
		for range dice.IntN(4) {
			object.tags = append(object.tags, tags[dice.IntN(3)])
		}
		return object
	}
	for step := range 2000 {
		switch object := random(); dice.IntN(10) {
		case 0:
			model = map[string]*thing{object.Key(): object}
			_ = s.Replace([]any{object}, "")
		case 1, 2, 3:
			delete(model, object.Key())
			_ = s.Delete(object)
		default:
			model[object.Key()] = object
			_ = s.Update(object)
		}

		check := func(what string, got []*thing, belongs func(*thing) bool) bool {
			want := slices.DeleteFunc(slices.Collect(maps.Values(model)), func(object *thing) bool { return !belongs(object) })
			if !slices.Equal(SortByName(got), SortByName(want)) {
				t.Fatalf("step %d: %s finds %v, want %v", step, what, got, want)
			}
			return len(want) > 0
		}
		check("All", s.All(), func(*thing) bool { return true })
		for _, namespace := range namespaces {
			check("In", s.In(namespace), func(object *thing) bool { return object.Namespace == namespace })
		}
		for _, tag := range tags {
			tagged := func(object *thing) bool { return slices.Contains(object.tags, tag) }
			check("a bucketed index", s.By(byTagBucketed, tag), tagged)
			if used := check("an index", s.By(byTag, tag), tagged); used != slices.Contains(s.Keys(byTag), tag) {
				t.Fatalf("step %d: the keys are %v", step, s.Keys(byTag))
			}
		}
		if key := random().Key(); s.Get(key) != model[key] {
			t.Fatalf("step %d: %s is %v, want %v", step, key, s.Get(key), model[key])
		}
	}
}

func TestOthersAreAllButTheNamedOneAsTheCacheIsNow(t *testing.T) {
	s := newSink()
	named := func(name string) *thing { return &thing{Meta: cluster.Meta{Name: name}} }
	expect := func(but string, want ...string) {
		t.Helper()
		var got []string
		others := s.Others(but)
		for _, other := range SortByName(slices.Clone(others)) {
			if got = append(got, other.Name); other != s.Get(other.Name) {
				t.Errorf("%s is an old version", other.Name)
			}
		}
		if !slices.Equal(got, want) || cap(others) != len(others) {
			t.Errorf("all but %s are %v with room for %d, want %v", but, got, cap(others), want)
		}
	}
	expect("a")
	_ = s.Replace([]any{named("a"), named("b"), named("c")}, "")
	expect("a", "b", "c")
	expect("b", "a", "c")
	expect("c", "a", "b")
	expect("d", "a", "b", "c")
	_ = s.Update(named("b"))
	expect("a", "b", "c")
	_ = s.Add(named("d"))
	expect("a", "b", "c", "d")
	_ = s.Delete(named("c"))
	expect("a", "b", "d")
}

func TestTheEndOfAFailureIsReportedThoughNoObjectHasChanged(t *testing.T) {
	s := newSink()
	var mended int
	s.set.OnMended(func() { mended++ })
	expect := func(when string, want int) {
		t.Helper()
		if mended != want {
			t.Errorf("%s: %d reports, want %d", when, mended, want)
		}
		mended = 0
	}
	list := func() {
		s.listing.Store(true)
		s.mark(&s.broken, false)
		expect("while a list is streamed", 0)
		_ = s.Replace(nil, "")
	}
	list()
	expect("after the first list", 0)
	list()
	expect("after another", 1)
	s.mark(&s.broken, true)
	list()
	expect("after a broken watch and a list", 1)
	s.mark(&s.broken, true)
	s.mark(&s.broken, false)
	s.mark(&s.broken, false)
	expect("after a broken watch alone", 1)
}
