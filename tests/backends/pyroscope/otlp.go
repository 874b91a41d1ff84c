// Pyroscope's OTLP input: which profiles it can turn into its own, and what it calls them.
package main

import (
	"compress/gzip"
	"errors"
	"io"
	"net/http"
	"strings"

	"connectrpc.com/connect"
	"github.com/google/pprof/profile"
	typesv1 "github.com/grafana/pyroscope/api/gen/proto/go/types/v1"
	"go.opentelemetry.io/collector/pdata/pprofile"
	"go.opentelemetry.io/collector/pdata/pprofile/pprofileotlp"
)

// It makes up an id for each.
const anyID = "00000000-0000-0000-0000-000000000000"

func addStack(to *profile.Profile, tables pprofile.ProfilesDictionary, index int32) (stack []*profile.Location) {
	for _, at := range tables.StackTable().At(int(index)).LocationIndices().All() {
		named := tables.FunctionTable().At(int(tables.LocationTable().At(int(at)).Lines().At(0).FunctionIndex()))
		id := uint64(len(to.Location) + 1)
		function := &profile.Function{ID: id, Name: tables.StringTable().At(int(named.NameStrindex()))}
		stack = append(stack, &profile.Location{ID: id, Line: []profile.Line{{Function: function}}})
		to.Function, to.Location = append(to.Function, function), append(to.Location, stack[len(stack)-1])
	}
	return stack
}

// convert returns the profile, and its name.
func convert(from pprofile.Profile, tables pprofile.ProfilesDictionary) (*profile.Profile, string, error) {
	typeOf := func(kind pprofile.ValueType) profile.ValueType {
		texts := tables.StringTable()
		return profile.ValueType{Type: texts.At(int(kind.TypeStrindex())), Unit: texts.At(int(kind.UnitStrindex()))}
	}
	kind, period, factor := typeOf(from.SampleType()), profile.ValueType{}, int64(1)
	if from.Period() != 0 {
		period = typeOf(from.PeriodType())
	}
	name := period.Type
	switch kind.Type + " " + kind.Unit + " " + period.Type + " " + period.Unit {
	case "samples count cpu nanoseconds":
		name, kind, factor = "process_cpu", period, from.Period()
	case "off_cpu nanoseconds  ":
		name = "off_cpu"
	}
	to := &profile.Profile{SampleType: []*profile.ValueType{&kind}, Period: from.Period(), TimeNanos: int64(from.Time())}
	stacks := map[int32][]*profile.Location{}
	for _, one := range from.Samples().All() {
		if one.Values().Len() != 1 {
			return nil, "", errors.New("a sample must have one value")
		}
		if stacks[one.StackIndex()] == nil {
			stacks[one.StackIndex()] = addStack(to, tables, one.StackIndex())
		}
		values := []int64{one.Values().At(0) * factor}
		to.Sample = append(to.Sample, &profile.Sample{Location: stacks[one.StackIndex()], Value: values})
	}
	return to, name, nil
}

func readExport(body io.Reader) (all []series, err error) {
	request := pprofileotlp.NewExportRequest()
	var bytes []byte
	if body, err = gzip.NewReader(body); err == nil {
		bytes, err = io.ReadAll(body)
	}
	if err = errors.Join(err, request.UnmarshalProto(bytes)); err != nil {
		return nil, err
	}
	for _, resource := range request.Profiles().ResourceProfiles().All() {
		for _, scope := range resource.ScopeProfiles().All() {
			for _, from := range scope.Profiles().All() {
				converted, name, err := convert(from, request.Profiles().Dictionary())
				if err != nil {
					return nil, err
				}
				labels := []*typesv1.LabelPair{{Name: "__name__", Value: name}}
				for key, value := range resource.Resource().Attributes().All() {
					labels = append(labels, &typesv1.LabelPair{Name: strings.ReplaceAll(key, ".", "_"), Value: value.Str()})
				}
				all = append(all, series{labels, anyID, converted})
			}
		}
	}
	return all, nil
}

func (s *service) export(w http.ResponseWriter, request *http.Request) {
	all, err := readExport(request.Body)
	if err != nil {
		http.Error(w, "rpc error: code = InvalidArgument desc = "+err.Error(), http.StatusInternalServerError)
	} else if err = s.storeAll(all); connect.CodeOf(err) == connect.CodeResourceExhausted {
		http.Error(w, err.Error(), http.StatusTooManyRequests)
	} else if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
	}
}
