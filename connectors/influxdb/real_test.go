package influxdb

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"gateway/connectors"
	"gateway/test/servers"
)

func TestInfluxDB1(t *testing.T) {
	db := servers.StartInfluxDB(t)
	open := func(t *testing.T, more string) connectors.Sink {
		sink := build(t, &connectors.Notes{}, "url: %s\ndatabase: %s\n%s", db.URL, db.Database, more)
		if err := sink.Connect(t.Context()); err != nil {
			t.Fatal(err)
		}
		return sink
	}
	count := func(from string) any { return db.Query("SELECT count(n) FROM " + from)[0]["count"] }

	t.Run("a text among numbers blocks nothing", func(t *testing.T) {
		account := drain(t, open(t, "measurement: mixed"),
			point(1, "t", 20.0), point(2, "t", 20.5), point(3, "t", "n/a"), point(4, "t", 21), point(5, "t", "n/a", "n", 1.0))
		expect(t, "left out", account, "[rejected 2: wrong type set aside in 4: wrong type]")
		expect(t, "sum", db.Query("SELECT sum(t) FROM mixed")[0]["sum"], "61.5")
		expect(t, "the rest", count("mixed"), "1")
	})
	t.Run("types are learned from the server", func(t *testing.T) {
		drain(t, open(t, "measurement: a b"), point(1, "n", 1, "s t", "x"))
		account := drain(t, open(t, "measurement: a b"), point(2, "n", 2.0, "s t", 5.0), point(3, "n", 2.5, "s t", "y"))
		expect(t, "left out", account, "[set aside in 0: wrong type set aside in 1: wrong type]")
		expect(t, "sum", db.Query(`SELECT sum(n) FROM "a b"`)[0]["sum"], "3")
	})
	t.Run("a burst stays whole when sent twice", func(t *testing.T) {
		sink := open(t, "measurement: burst\ncompress: true")
		account := drain(t, sink, append(series(100), series(100)...)...)
		expect(t, "left out", account, "[]")
		expect(t, "points", count("burst"), "100")
	})
	t.Run("only expired points are rejected", func(t *testing.T) {
		db.Query("CREATE RETENTION POLICY day ON plant DURATION 1d REPLICATION 1")
		now := time.Now().UnixNano()
		account := drain(t, open(t, "retention_policy: day"), point(now, "n", 1.0), point(5, "n", 1.0), point(now+1, "n", 1.0), point(6, "n", 1.0))
		expect(t, "left out", account, "[rejected 1: older than retention rejected 3: older than retention]")
		expect(t, "points", count("day.m"), "2")
	})
	t.Run("an overlong series is rejected alone", func(t *testing.T) {
		outputs := series(50)
		outputs[20] = point(1, "#machine", strings.Repeat("x", 70_000), "n", 1.0)
		account := drain(t, open(t, "measurement: long"), outputs...)
		expect(t, "left out", account, "[rejected 20: refused]")
		expect(t, "points", count("long"), "49")
	})
	t.Run("a missing database keeps the data", func(t *testing.T) {
		outcome, err := build(t, &connectors.Notes{}, "url: %s\ndatabase: nope", db.URL).Write(t.Context(), series(1))
		if outcome.Done != 0 || err == nil || !strings.Contains(err.Error(), "database not found") {
			t.Errorf("%+v, %v", outcome, err)
		}
	})
	t.Run("text stays text", func(t *testing.T) { testText(t, db, open(t, "measurement: texts")) })
}

func testText(t *testing.T, db *servers.InfluxDB, sink connectors.Sink) {
	random, alphabet := rand.New(rand.NewPCG(1, 2)), []rune("a ,=\"\\\n\t#é'")
	texts := make([]string, 300)
	var outputs []connectors.Output
	for i := range texts {
		for range 1 + random.IntN(5) {
			texts[i] += string(alphabet[random.IntN(len(alphabet))])
		}
		outputs = append(outputs, point(int64(i), "#tag", texts[i], "f"+texts[i], 1.0, "text", texts[i]))
	}
	account := drain(t, sink, outputs...)
	expect(t, "left out", account, "[]")
	rows := db.Query("SELECT * FROM texts")
	expect(t, "points", len(rows), fmt.Sprint(len(texts)))
	for i, row := range rows {
		exact := !strings.ContainsAny(texts[i], "\\\n\t")
		if len(row) != 4 || row["text"] != texts[i] || exact && (row["tag"] != texts[i] || row["f"+texts[i]] != 1.0) {
			t.Errorf("%q came back as %q", texts[i], row)
		}
	}
}

func TestVersion2Endpoint(t *testing.T) {
	server := servers.StartVictoriaMetrics(t)
	drain(t, build(t, &connectors.Notes{}, "url: %s\norg: o\nbucket: b\ntoken: t\ncompress: true", server.URL), series(100)[:91]...)
	servers.Eventually(t, func() error {
		if found := server.Export(`m_n`); len(found) != 10 || found[0].Millis[0] != epoch/1_000_000 {
			return fmt.Errorf("found %v", found)
		}
		return nil
	})
}
