package intake

import (
	"cmp"
	"regexp"
	"strings"
	"testing"
	"time"

	"gateway/config"
	"gateway/internal/catalog"
	"gateway/internal/event"
	"gateway/internal/replay"
)

var (
	shownResult = regexp.MustCompile(`(?m)^# → (.*)$`)
	codeSpan    = regexp.MustCompile("`(.*?)`")
	methodRow   = regexp.MustCompile(`(?m)^\| ([a-zP].*?) \| (.*?) \| (.*?) \|$`)
	collecting  = regexp.MustCompile("(?m)^`(window: .*)`")
)

// cleaningPage returns the manual's page, and a function that runs a list of steps on its recording.
func cleaningPage(t *testing.T) (page string, blocks []block, run func(steps string) string) {
	page, blocks = readPage(t, "cleaning.md")
	dir := t.TempDir()
	for _, b := range blocks {
		if b.language == "csv" {
			write(t, dir, cmp.Or(b.file, "line.csv"), b.code)
		}
	}
	return page, blocks, func(steps string) string {
		text := "sources: {line: {type: file, path: line.csv}}\npipelines:\n out:\n  from: line\n  steps:\n   " + strings.ReplaceAll(steps, "\n", "\n   ")
		cfg, err := config.Load(write(t, dir, "gateway.yaml", text), config.Options{Catalog: catalog.All, Offline: true})
		check(t, err)
		var results []string
		_, err = replay.Run(t.Context(), cfg, replay.Options{Show: "out", Emit: func(e *event.Event) {
			line := (time.Duration(e.Time) % (24 * time.Hour)).String()
			for _, field := range e.Fields {
				line += " " + field.Name.String() + "=" + field.Value.String()
			}
			results = append(results, line)
		}})
		check(t, err)
		return strings.Join(results, "\n")
	}
}

func TestCleaningExamplesOfTheManual(t *testing.T) {
	_, blocks, run := cleaningPage(t)
	for _, b := range blocks {
		if b.language == "yaml" {
			var want []string
			for _, shown := range shownResult.FindAllStringSubmatch(b.code, -1) {
				want = append(want, shown[1])
			}
			expect(t, run(b.code), strings.Join(want, "\n"))
		}
	}
}

func TestEveryData4AIMethodDoesWhatItsNameSays(t *testing.T) {
	// For each method: a field, its values in the readings, and those in the products.
	methods := map[string][3]string{
		"remove_params":                         {"travel", "_ _ _ _ _", "_ _"},
		"remove_stage":                          {"mixing.speed", "_ _ _ _ _", "_ _"},
		"remove_products":                       {"product", "A A A", "A"},
		"make_new_param":                        {"twice", "20 _ 60 40 1980", "[20,60] [40,1980]"},
		"remove_outliers":                       {"force", "10 _ 30 20 _", "[10,30] [20]"},
		"resample_parameter":                    {"force", "10 15 20 25 30 20 990", "[10,20,30] [20,505,990]"},
		"resample_parameters":                   {"force", "10 20 30 990", "[10,20,30] [20,505,990]"},
		"remove_products_with_less_datapoints":  {"product", "", "A"},
		"remove_products_missing_parameter":     {"product", "A A A", "A"},
		"remove_products_with_missing_values":   {"force", "10 30", "[20,990]"},
		"fill_param_with_value":                 {"travel", "0 2 4 0 0", "[0,2,4] [0]"},
		"truncate_timeseries":                   {"force", "10 _ 20 990", "[10] [20]"},
		"scale_data":                            {"force", "0.25 _ 0.75 0.5 24.75", "[-1,1] [0,97]"},
		"Populate Missing Values (StreamPipes)": {"force", "10 10 30 20 990", ""},
	}
	page, _, run := cleaningPage(t)
	rows := methodRow.FindAllStringSubmatch(page, -1)
	expect(t, len(rows), len(methods))
	for _, row := range rows {
		want := methods[row[1]]
		if strings.HasPrefix(row[3], "the same") {
			row[3] = row[2]
		}
		for i, before := range []string{"", "- " + collecting.FindStringSubmatch(page)[1] + "\n"} {
			var values []string
			if step := codeSpan.FindStringSubmatch(row[2+i]); step != nil {
				for line := range strings.Lines(run(before + "- " + step[1])) {
					_, rest, _ := strings.Cut(line, " "+want[0]+"=")
					values = append(values, strings.Fields(rest + " _")[0])
				}
			}
			expect(t, row[1]+": "+strings.Join(values, " "), row[1]+": "+want[1+i])
		}
	}
}
