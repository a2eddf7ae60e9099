package decode

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"gateway/internal/wildcard"
)

func TestTimeSpellings(t *testing.T) {
	const noon = "2026-03-14T12:00:00Z"
	for _, e := range []example{
		{"", "1773489600", noon},
		{"", "1773489600000", noon},
		{"", "1773489600000000", noon},
		{"", "1773489600000000001", "2026-03-14T12:00:00.000000001Z"},
		{"", "1773489600.123456789", "2026-03-14T12:00:00.123456789Z"},
		{"", "1773489600,5", "2026-03-14T12:00:00.5Z"},
		{"", "1.7734896e12", noon},
		{"", "/Date(1773489600000)/", noon},
		{"", "2026-03-14 12:00", noon},
		{"", "2026/03/14 13:00:00 +0100", noon},
		{"", "2026-03-14 07:00:00-05", noon},
		{"", "2026-03-14 12:00:00,250 UTC", "2026-03-14T12:00:00.25Z"},
		{"", "2026-03-14 13:00:00 +0100 CET", noon},
		{"", "2026-03-14T13:00:00+01:00[Europe/Berlin]", noon},
		{"", "DT#2026-03-14-12:00:00", noon},
		{"", "20260314T120000Z", noon},
		{"", "20260314120000", noon},
		{"", "2026-03-14", "2026-03-14T00:00:00Z"},
		{"", "2026-03-13 24:00", "2026-03-14T00:00:00Z"},
		{"", "14.03.26 12:00", noon},
		{"", "3/14/2026 12:00:00 PM", noon},
		{"", "3/14/2026 12:00 am", "2026-03-14T00:00:00Z"},
		{"", "14-Mar-2026 12:00:00", noon},
		{"", "March 14, 2026 12:00", noon},
		{"", "Sat, 14 Mar 2026 12:00:00 GMT", noon},
		{"", "Sat Mar 14 12:00:00 2026", noon},
		{"", "Sat Mar 14 12:00:00 UTC 2026", noon},
		{"", "Sat Mar 14 2026 13:00:00 GMT+0100 (Central European Standard Time)", noon},
		{"", "03/04/2026 12:00", "*`time_format: day_first` or `time_format: month_first`"},
		{"", "26-03-14 12:00", "*the year first or last*"},
		{"time_format: day_first", "14-03-26 12:00", noon},
		{`time_format: "%y-%m-%d %H:%M"`, "26-03-14 12:00", noon},
		{"", "2026-02-30", "there is no such date*"},
		{"", "2026-03-14 25:00", "cannot read*"},
		{"", "2026-03-14 12:00 CST", "cannot read*"},
		{"", "0001-01-01T00:00:00Z", "*outside the years*"},
		{"time_format: day_first", "03/04/2026", "2026-04-03T00:00:00Z"},
		{"time_format: month_first", "03/04/2026", "2026-03-04T00:00:00Z"},
		{"time_format: month_first", "14/03/2026", "there is no such date*"},
		{"time_format: ms", "1500", "1970-01-01T00:00:01.5Z"},
		{"time_format: excel", "46095.5", noon},
		{`time_format: "%d%m%y %H%M", timezone: Asia/Tokyo`, "140326 2100", noon},
		{`time_format: "%d%m%y %H%M%z", timezone: Asia/Tokyo`, "140326 1300+0100", noon},
		{`time_format: "%d%m%y %H%M"`, noon, "*does not fit*"},
		// Spring skips this time: it is read by the offset from before.
		{"timezone: Europe/Berlin", "2026-03-29 02:30", "2026-03-29T01:30:00Z"},
	} {
		instant, err := newDecoder(t, e.settings).times.read([]byte(e.input))
		got := time.Unix(0, instant).UTC().Format(time.RFC3339Nano)
		if err != nil {
			got = err.Error()
		}
		if !wildcard.Match(e.want, got) {
			t.Errorf("%s with {%s}: got %s, want %s", e.input, e.settings, got, e.want)
		}
	}
}

func TestLocalTimesOfAFileComeBackThroughChangesOfTheClocks(t *testing.T) {
	for _, name := range []string{"Europe/Berlin", "America/New_York", "Australia/Sydney", "America/Santiago"} {
		zone, _ := time.LoadLocation(name)
		spring, autumn := time.Date(2026, time.July, 1, 0, 0, 0, 0, zone).ZoneBounds()
		for _, change := range []time.Time{spring, autumn} {
			for _, every := range []time.Duration{time.Minute, 15 * time.Minute, 30 * time.Minute, time.Hour} {
				for machines := 1; machines <= 3; machines++ {
					file, want := "time\n", []string{}
					for at := change.Add(-3 * time.Hour); at.Before(change.Add(2 * time.Hour)); at = at.Add(every) {
						file += strings.Repeat(at.Format(time.DateTime)+"\n", machines)
						want = append(want, slices.Repeat([]string{fmt.Sprintf(`{"time":%q}`, at.UTC().Format(time.RFC3339))}, machines)...)
					}
					readAll(t, "timezone: "+name, strings.NewReader(file)).expect(t, want...)
				}
			}
		}
	}
}
