// A stand-in for Pyroscope: Grafana's own handler for its push API and Google's pprof parser, with the
// default limits of Pyroscope 2 and the rules by which it refuses a profile. It is run, and prints, as
// the collector beside it does. A second argument lowers the rate limit's burst, in bytes.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"connectrpc.com/connect"
	"github.com/google/pprof/profile"
	pushv1 "github.com/grafana/pyroscope/api/gen/proto/go/push/v1"
	"github.com/grafana/pyroscope/api/gen/proto/go/push/v1/pushv1connect"
	typesv1 "github.com/grafana/pyroscope/api/gen/proto/go/types/v1"
)

const (
	mostBytes      = 4 << 20
	mostSamples    = 16000
	mostDepth      = 1000
	mostLabels     = 30
	longestName    = 1024
	longestValue   = 2048
	burstsASecond  = 2
	burstBytes     = 2 << 20
	oldest         = time.Hour
	furthestFuture = 10 * time.Minute
)

var (
	labelName = regexp.MustCompile(`^[a-zA-Z_][a-zA-Z0-9_]*$`)
	uuid      = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)
)

type sample struct {
	Stack  []string            `json:"stack"` // from the root
	Values []int64             `json:"values"`
	Labels map[string][]string `json:"labels"`
}

type decoded struct {
	ID       string            `json:"id"`
	Labels   map[string]string `json:"labels"`
	Type     string            `json:"type"`
	Types    []string          `json:"types"`
	Period   int64             `json:"period"`
	Time     int64             `json:"time"`
	Duration int64             `json:"duration"`
	Samples  []sample          `json:"samples"`
	size     counter
}

type counter int

func (c *counter) Write(bytes []byte) (int, error) {
	*c += counter(len(bytes))
	return len(bytes), nil
}

func readLabels(pairs []*typesv1.LabelPair) (map[string]string, error) {
	labels := map[string]string{}
	for _, label := range pairs {
		if _, isTaken := labels[label.Name]; isTaken || !labelName.MatchString(label.Name) ||
			len(label.Name) > longestName || len(label.Value) > longestValue {
			return nil, fmt.Errorf("bad or repeated label %q", label.Name)
		}
		labels[label.Name] = label.Value
	}
	if labels["__name__"] == "" || labels["service_name"] == "" || len(labels) > mostLabels {
		return nil, errors.New("labels are missing, or too many")
	}
	return labels, nil
}

func validate(pairs []*typesv1.LabelPair, id string, from *profile.Profile) (decoded, error) {
	labels, err := readLabels(pairs)
	if err != nil {
		return decoded{}, err
	}
	to := decoded{ID: id, Labels: labels, Period: from.Period, Time: from.TimeNanos, Duration: from.DurationNanos}
	last := from.SampleType[len(from.SampleType)-1]
	to.Type = last.Type + ":" + last.Unit
	for _, kind := range from.SampleType {
		// A colon would break the id of the type, which is made of five names with colons between them.
		if strings.ContainsAny(kind.Type, "-:") || slices.Contains(to.Types, kind.Type) {
			return to, fmt.Errorf("bad or repeated sample type %q", kind.Type)
		}
		to.Types = append(to.Types, kind.Type)
	}
	for _, one := range from.Sample {
		var stack []string
		for _, location := range one.Location {
			for _, line := range location.Line {
				stack = append(stack, line.Function.Name)
			}
		}
		if len(stack) > mostDepth {
			return to, errors.New("a stack is too deep")
		}
		slices.Reverse(stack)
		to.Samples = append(to.Samples, sample{stack, one.Value, one.Label})
	}
	age := time.Since(time.Unix(0, from.TimeNanos))
	switch err := from.WriteUncompressed(&to.size); {
	case err != nil || to.size > mostBytes || len(from.Sample) > mostSamples:
		return to, errors.New("the profile is too large")
	case age > oldest || -age > furthestFuture:
		return to, errors.New("the profile is outside the ingestion window")
	case !uuid.MatchString(id):
		return to, errors.New("the id is no UUID")
	}
	return to, nil
}

type service struct {
	sync.Mutex
	burst     float64
	allowance float64
	refilled  time.Time
}

func (s *service) admits(size counter) bool {
	s.allowance = min(s.burst, s.allowance+time.Since(s.refilled).Seconds()*s.burst*burstsASecond)
	s.refilled = time.Now()
	if float64(size) > s.allowance {
		return false
	}
	s.allowance -= float64(size)
	return true
}

func (s *service) store(labels []*typesv1.LabelPair, id string, from *profile.Profile) error {
	one, err := validate(labels, id, from)
	if !s.admits(one.size) {
		return connect.NewError(connect.CodeResourceExhausted, errors.New("over the rate limit"))
	}
	if err != nil {
		return connect.NewError(connect.CodeInvalidArgument, err)
	}
	return json.NewEncoder(os.Stdout).Encode(one)
}

type series struct {
	labels  []*typesv1.LabelPair
	id      string
	profile *profile.Profile
}

// Each series is judged alone. The error lists all that failed, but Connect sends only the first code
// that it finds within, with that one's message.
func (s *service) storeAll(all []series) error {
	s.Lock()
	defer s.Unlock()
	var failures []error
	for index, one := range all {
		if err := s.store(one.labels, one.id, one.profile); err != nil {
			failures = append(failures, fmt.Errorf("push series with index %d and id %s failed: %w", index, one.id, err))
		}
	}
	if len(failures) > 1 {
		return fmt.Errorf("%d errors: %w", len(failures), errors.Join(failures...))
	}
	return errors.Join(failures...)
}

func (s *service) Push(_ context.Context, request *connect.Request[pushv1.PushRequest]) (*connect.Response[pushv1.PushResponse], error) {
	var all []series
	for _, one := range request.Msg.Series {
		for _, raw := range one.Samples {
			parsed, err := profile.ParseData(raw.RawProfile)
			if err != nil {
				return nil, connect.NewError(connect.CodeInvalidArgument, err)
			}
			all = append(all, series{one.Labels, raw.ID, parsed})
		}
	}
	if err := s.storeAll(all); err != nil {
		return nil, err
	}
	return connect.NewResponse(&pushv1.PushResponse{}), nil
}

func main() {
	listener, err := net.Listen("tcp", os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	backend := &service{burst: burstBytes}
	if len(os.Args) > 2 {
		if backend.burst, err = strconv.ParseFloat(os.Args[2], 64); err != nil {
			log.Fatal(err)
		}
	}
	http.Handle(pushv1connect.NewPusherServiceHandler(backend))
	http.HandleFunc("POST /v1development/profiles", backend.export)
	fmt.Println("ready")
	log.Fatal(http.Serve(listener, nil))
}
