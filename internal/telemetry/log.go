// Package telemetry sets up what a manager or an agent tells the outside: logs, probes and metrics.
package telemetry

import (
	"fmt"
	"io"
	"strings"

	"github.com/go-logr/logr"
	"github.com/sirupsen/logrus"
	"k8s.io/klog/v2"
)

// NewLogger returns a logger in the format "text" or "json".
func NewLogger(out io.Writer, format string) (*logrus.Logger, error) {
	const milliseconds = "2006-01-02T15:04:05.000Z07:00"
	log := logrus.New()
	log.SetOutput(out)
	switch strings.ToLower(strings.TrimSpace(format)) {
	case "text":
		log.SetFormatter(&logrus.TextFormatter{FullTimestamp: true, TimestampFormat: milliseconds})
	case "json":
		log.SetFormatter(&logrus.JSONFormatter{TimestampFormat: milliseconds})
	default:
		return nil, fmt.Errorf("%q is not a log format; use text or json", format)
	}
	return log, nil
}

// RouteKlog sends client-go's output to the logger. Its errors become warnings, because
// it retries them itself, and the rest is for debugging.
func RouteKlog(log *logrus.Logger) {
	klog.SetLoggerWithOptions(logr.New(klogSink{log.WithField("source", "client-go")}), klog.ContextualLogger(true))
}

type klogSink struct{ entry *logrus.Entry }

func (klogSink) Init(logr.RuntimeInfo) {}

func (s klogSink) Enabled(verbosity int) bool {
	// Above 4, client-go logs requests and their bodies.
	forDebug := verbosity == 0 && s.entry.Logger.IsLevelEnabled(logrus.DebugLevel)
	forTrace := verbosity <= 4 && s.entry.Logger.IsLevelEnabled(logrus.TraceLevel)
	return forDebug || forTrace
}

func (s klogSink) Info(_ int, message string, pairs ...any) {
	s.with(pairs).Debug(strings.TrimSpace(message))
}

func (s klogSink) Error(err error, message string, pairs ...any) {
	entry := s.with(pairs)
	if err != nil {
		entry = entry.WithError(err)
	}
	entry.Warn(strings.TrimSpace(message))
}

func (s klogSink) WithValues(pairs ...any) logr.LogSink { return klogSink{s.with(pairs)} }

func (s klogSink) WithName(string) logr.LogSink { return s }

func (s klogSink) with(pairs []any) *logrus.Entry {
	fields := logrus.Fields{}
	for i := 0; i+1 < len(pairs); i += 2 {
		fields[fmt.Sprint(pairs[i])] = fmt.Sprint(pairs[i+1])
	}
	return s.entry.WithFields(fields)
}
