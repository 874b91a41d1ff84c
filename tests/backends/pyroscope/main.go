// A stand-in for Pyroscope: Grafana's own handler for its push API and Google's pprof parser, with
// Pyroscope's documented default limits. It is run, and prints, as the collector beside it does.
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
	"sync"
	"time"

	"connectrpc.com/connect"
	"github.com/google/pprof/profile"
	pushv1 "github.com/grafana/pyroscope/api/gen/proto/go/push/v1"
	"github.com/grafana/pyroscope/api/gen/proto/go/push/v1/pushv1connect"
)

const (
	mostBytes      = 4 << 20
	mostSamples    = 16000
	mostDepth      = 1000
	mostLabels     = 30
	longestName    = 1024
	longestValue   = 2048
	bytesASecond   = 4 << 20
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

func readLabels(series *pushv1.RawProfileSeries) (map[string]string, error) {
	labels := map[string]string{}
	for _, label := range series.Labels {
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

func readProfile(labels map[string]string, raw *pushv1.RawSample) (decoded, error) {
	from, err := profile.ParseData(raw.RawProfile)
	if err != nil {
		return decoded{}, err
	}
	to := decoded{ID: raw.ID, Labels: labels, Period: from.Period, Time: from.TimeNanos, Duration: from.DurationNanos}
	last := from.SampleType[len(from.SampleType)-1]
	to.Type = last.Type + ":" + last.Unit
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
	case !uuid.MatchString(raw.ID):
		return to, errors.New("the id is no UUID")
	}
	return to, nil
}

type service struct {
	sync.Mutex
	allowance float64
	refilled  time.Time
}

func (s *service) admits(size counter) bool {
	s.allowance = min(burstBytes, s.allowance+time.Since(s.refilled).Seconds()*bytesASecond)
	s.refilled = time.Now()
	if float64(size) > s.allowance {
		return false
	}
	s.allowance -= float64(size)
	return true
}

func (s *service) Push(_ context.Context, request *connect.Request[pushv1.PushRequest]) (*connect.Response[pushv1.PushResponse], error) {
	var all []decoded
	var size counter
	for _, series := range request.Msg.Series {
		labels, err := readLabels(series)
		if err != nil {
			return nil, connect.NewError(connect.CodeInvalidArgument, err)
		}
		for _, raw := range series.Samples {
			one, err := readProfile(labels, raw)
			if err != nil {
				return nil, connect.NewError(connect.CodeInvalidArgument, err)
			}
			all, size = append(all, one), size+one.size
		}
	}
	s.Lock()
	defer s.Unlock()
	if !s.admits(size) {
		return nil, connect.NewError(connect.CodeResourceExhausted, errors.New("over the rate limit"))
	}
	for _, one := range all {
		if err := json.NewEncoder(os.Stdout).Encode(one); err != nil {
			return nil, err
		}
	}
	return connect.NewResponse(&pushv1.PushResponse{}), nil
}

func main() {
	listener, err := net.Listen("tcp", os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	http.Handle(pushv1connect.NewPusherServiceHandler(&service{}))
	fmt.Println("ready")
	log.Fatal(http.Serve(listener, nil))
}
