package browser

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"gateway/aas"
	"gateway/test/servers"
)

// timed logs how long the page takes to answer something.
func timed(t *testing.T, what string, act func()) {
	t.Helper()
	start := time.Now()
	act()
	t.Logf("%s: %v", what, time.Since(start).Round(10*time.Millisecond))
}

func TestALargePlant(t *testing.T) {
	if !*measure {
		t.Parallel()
	}
	var cells []aas.Element
	for cell := range 50 {
		var values []aas.Element
		for value := range 200 {
			values = append(values, aas.Property(fmt.Sprintf("Value%dx%d", cell, value), aas.Double, fmt.Sprint(value)))
		}
		cells = append(cells, aas.Collection(fmt.Sprint("Cell", cell), values...))
	}
	_, twinsURL := startTwins(t, submodel("Plant", cells...))
	var config strings.Builder
	fmt.Fprintf(&config, anyPort+"sources:\n  clock: {type: heartbeat, every: 250ms}\n  twin: {type: aas, url: %s/shells/Press, every: 1h}\n", twinsURL)
	config.WriteString("sinks:\n  shell: {type: aas_server, listen: \"" + servers.FreeAddr(t) + "\"}\npipelines:\n")
	for i := range 200 {
		fmt.Fprintf(&config, "  line_%d:\n    from: clock\n    steps:\n      - set: {wave: sin(elapsed + %[1]d)}\n      - trend: {when: wave > 0, events: 3}\n    to: shell\n", i)
	}
	g := startBox(t, config.String())
	b := g.open()
	b.see(".node", "line_0")
	if *screenshots != "" {
		b.inspectAll("large")
		b.show("overview")
	}
	timed(t, "drawing all 200 pipelines", func() {
		b.press("Show all")
		b.until(`return all(".node.pipelines").length === 200 && document.querySelectorAll(".lines path").length === 400`)
	})
	timed(t, "finding one", func() {
		b.fill("main", "Find a part", "line_199")
		b.until(`return all(".node").length === 3`)
	})
	timed(t, "opening it, with its preview", func() {
		b.press("line_199")
		b.see(".preview th.marked", "trend")
	})
	timed(t, "a change, until its preview shows", func() {
		b.fill("[data-setting=as]", "", "rising")
		b.see(".preview th.marked", "rising")
	})
	timed(t, "reviewing and applying it", b.apply)

	b.show("sources/twin")
	timed(t, "browsing 10,000 values", func() {
		b.press("Test and browse")
		b.see("input", "Search 10,000 values")
	})
	timed(t, "ticking a folder of 200", func() {
		b.tick("All of Cell3")
		b.until(`return all(".entry").length === 200`)
	})
	b.inspect("large-browse")
	timed(t, "searching them, and ticking one", func() {
		b.fill("main", "Search", "value49x199")
		b.tick("Value49x199")
		b.until(`return all(".entry").length === 201`)
	})
}
