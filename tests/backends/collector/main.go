// The OpenTelemetry Collector's own OTLP receiver, alone. It listens on the address that it is given,
// prints "ready", and then a line of JSON for each profile that it decodes.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"slices"
	"sync"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/consumer/xconsumer"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/pprofile"
	"go.opentelemetry.io/collector/receiver"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
	"go.opentelemetry.io/collector/receiver/xreceiver"
)

type sample struct {
	Stack  []string       `json:"stack"` // from the root
	Kinds  []any          `json:"kinds"`
	Values []int64        `json:"values"`
	Times  []uint64       `json:"times"`
	Labels map[string]any `json:"labels"`
}

type decoded struct {
	ID       string         `json:"id"`
	Labels   map[string]any `json:"labels"`
	Type     string         `json:"type"`
	Period   int64          `json:"period"`
	Time     uint64         `json:"time"`
	Duration uint64         `json:"duration"`
	Samples  []sample       `json:"samples"`
}

type dictionary struct{ pprofile.ProfilesDictionary }

func (d dictionary) text(index int32) string {
	return d.StringTable().At(int(index))
}

func (d dictionary) attributes(indices pcommon.Int32Slice) map[string]any {
	all := map[string]any{}
	for _, index := range indices.All() {
		attribute := d.AttributeTable().At(int(index))
		all[d.text(attribute.KeyStrindex())] = attribute.Value().AsRaw()
	}
	return all
}

func (d dictionary) sample(from pprofile.Sample) sample {
	to := sample{
		Values: from.Values().AsRaw(),
		Times:  from.TimestampsUnixNano().AsRaw(),
		Labels: d.attributes(from.AttributeIndices()),
	}
	for _, index := range d.StackTable().At(int(from.StackIndex())).LocationIndices().All() {
		location := d.LocationTable().At(int(index))
		d.MappingTable().At(int(location.MappingIndex())) // It panics if there is none.
		for _, line := range location.Lines().All() {
			function := d.FunctionTable().At(int(line.FunctionIndex()))
			to.Stack = append(to.Stack, d.text(function.NameStrindex()))
			to.Kinds = append(to.Kinds, d.attributes(location.AttributeIndices())["profile.frame.type"])
		}
	}
	slices.Reverse(to.Stack)
	slices.Reverse(to.Kinds)
	return to
}

func (d dictionary) profile(resource pcommon.Resource, from pprofile.Profile) decoded {
	kind := from.SampleType()
	to := decoded{
		ID:       from.ProfileID().String(),
		Labels:   resource.Attributes().AsRaw(),
		Type:     d.text(kind.TypeStrindex()) + ":" + d.text(kind.UnitStrindex()),
		Period:   from.Period(),
		Time:     uint64(from.Time()),
		Duration: from.DurationNano(),
	}
	for _, one := range from.Samples().All() {
		to.Samples = append(to.Samples, d.sample(one))
	}
	return to
}

var printing sync.Mutex

func consume(_ context.Context, profiles pprofile.Profiles) error {
	printing.Lock()
	defer printing.Unlock()
	d := dictionary{profiles.Dictionary()}
	for _, resource := range profiles.ResourceProfiles().All() {
		for _, scope := range resource.ScopeProfiles().All() {
			for _, profile := range scope.Profiles().All() {
				check(json.NewEncoder(os.Stdout).Encode(d.profile(resource.Resource(), profile)))
			}
		}
	}
	return nil
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	factory := otlpreceiver.NewFactory().(xreceiver.Factory)
	config := factory.CreateDefaultConfig()
	check(confmap.NewFromStringMap(map[string]any{"protocols::http::endpoint": os.Args[1]}).Unmarshal(config))
	next, err := xconsumer.NewProfiles(consume)
	check(err)
	settings := receiver.Settings{
		ID:                component.NewID(factory.Type()),
		TelemetrySettings: componenttest.NewNopTelemetrySettings(),
	}
	listener, err := factory.CreateProfiles(context.Background(), settings, config, next)
	check(err)
	check(listener.Start(context.Background(), componenttest.NewNopHost()))
	fmt.Println("ready")
	select {}
}
