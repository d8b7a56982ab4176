package telemetry

import (
	"context"
	"crypto/sha256"
	"net/http"
	"strings"
	"time"

	"github.com/sirupsen/logrus"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/util/flowcontrol"
)

const (
	// A right that is taken away lasts for grantLife, and one that is given takes refusalLife to work.
	grantLife   = time.Minute
	refusalLife = 10 * time.Second
	// readerLife is how long a token that was let in is spared the limit on reviews.
	readerLife  = time.Hour
	cacheSize   = 256
	reviewLimit = 5 * time.Second
	// Anyone can send tokens, and their reviews come out of the requests that failovers need.
	reviewsPerSecond = 5
	reviewBurst      = 20
)

// Review asks the cluster whether a token is anyone's, and whether they may get the path.
type Review func(ctx context.Context, token, path string) (known, allowed bool, err error)

// RequireToken lets through only the requests whose bearer token may get MetricsPath.
func RequireToken(next http.Handler, review Review, log logrus.FieldLogger) http.Handler {
	g := &guard{
		review: review, log: log, limit: flowcontrol.NewTokenBucketPassiveRateLimiter(reviewsPerSecond, reviewBurst),
		readers: cache.NewLRUExpireCache(cacheSize), refusals: cache.NewLRUExpireCache(cacheSize),
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch status := g.judge(r); status {
		case http.StatusOK:
			next.ServeHTTP(w, r)
		case http.StatusUnauthorized:
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "send a bearer token that the cluster accepts", status)
		case http.StatusForbidden:
			http.Error(w, "the token may not get "+MetricsPath+"; bind its owner to the ClusterRole unmoor-metrics-reader", status)
		default:
			http.Error(w, "the token cannot be checked now", status)
		}
	})
}

type guard struct {
	review Review
	log    logrus.FieldLogger
	limit  flowcontrol.PassiveRateLimiter
	// readers holds when each token was last let in, and refusals the status that it got. They
	// are apart so that a stream of bad tokens cannot push a good one out.
	readers, refusals *cache.LRUExpireCache
}

// judge returns the HTTP status that the request's token earns.
func (g *guard) judge(r *http.Request) int {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if token = strings.TrimSpace(token); !strings.EqualFold(scheme, "Bearer") || token == "" {
		return http.StatusUnauthorized
	}
	key := sha256.Sum256([]byte(token))
	if status, refused := g.refusals.Get(key); refused {
		return status.(int)
	}
	granted, reader := g.readers.Get(key)
	if reader && time.Since(granted.(time.Time)) < grantLife {
		return http.StatusOK
	}
	if !reader && !g.limit.TryAccept() {
		return http.StatusTooManyRequests
	}

	ctx, cancel := context.WithTimeout(r.Context(), reviewLimit)
	defer cancel()
	known, allowed, err := g.review(ctx, token, MetricsPath)
	if err != nil {
		g.log.WithError(err).Warn("Refused a scrape, since its token could not be checked")
		return http.StatusServiceUnavailable
	}
	if known && allowed {
		g.readers.Add(key, time.Now(), readerLife)
		return http.StatusOK
	}
	status := http.StatusUnauthorized
	if known {
		status = http.StatusForbidden
	}
	g.readers.Remove(key)
	g.refusals.Add(key, status, refusalLife)
	return status
}
