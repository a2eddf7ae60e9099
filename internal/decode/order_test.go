package decode

import "testing"

func TestShuffledKeysKeepOneOrderAndEveryValue(t *testing.T) {
	send(newDecoder(t, "", "t"), "t",
		`{"a":1,"b":2,"c":3}`, `{"c":6,"a":4,"b":5}`, `{"b":8,"a":7}`, `{"b":1,"d":2,"a":3}`, `{"a":4,"b":5,"d":6,"a":7}`, `{"e":1,"d":2,"b":3,"a":4}`,
	).expect(t,
		`{"a":1,"b":2,"c":3}`, `{"a":4,"b":5,"c":6}`, `{"a":7,"b":8}`, `{"b":1,"d":2,"a":3}`, `{"b":5,"d":6,"a":7}`, `{"e":1,"d":2,"b":3,"a":4}`)
}
